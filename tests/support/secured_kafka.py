"""A real broker that checks who asks, and for what.

with SecuredKafka(tmp_path) as kafka:
    kafka.grant("alice", document["acls"])           # of `kubefold topics --format json`
    kubefold.run("status", env=kafka.login("alice", "SCRAM-SHA-512"))

Its listeners are SASL over TLS, mutual TLS, TLS alone, and plaintext. On the last two a client is the administrator.
"""

import json

from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourcePatternFilter,
    ResourceType,
)

from streams.local.kafka import Broker
from tests.support.certs import Authority
from tests.support.process import eventually, free_port

PASSWORD = "correct-h0rse-battery"
USERS = ("alice", "bob", "carol", "erin")
_MODULES = "org.apache.kafka.common.security"


class SecuredKafka(Broker):
    def __init__(self, directory):
        self.authority = Authority(directory / "pki")
        self.listeners = {name: f"127.0.0.1:{free_port()}" for name in ("CLIENT", "SASL", "MUTUAL", "TLS")}
        served = ",".join(f"{name}://{address}" for name, address in self.listeners.items())
        controller = free_port()
        plain_users = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
        plain = f"{_MODULES}.plain.PlainLoginModule required {plain_users};"
        scram = f"{_MODULES}.scram.ScramLoginModule required;"
        oauth = f'{_MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'
        super().__init__(
            directory / "broker",
            port=int(self.listeners["CLIENT"].rpartition(":")[2]),
            controller_port=controller,
            properties={
                "listeners": f"{served},CONTROLLER://127.0.0.1:{controller}",
                "advertised.listeners": served,
                "listener.security.protocol.map": (
                    "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_SSL,MUTUAL:SSL,TLS:SSL"
                ),
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": str(self.authority.issue("server").bundle),
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": str(self.authority.ca),
                "listener.name.mutual.ssl.client.auth": "required",
                "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
                # Kafka's own validator of unsigned tokens. It checks their expiry, and ends a session with its token.
                "listener.name.sasl.oauthbearer.sasl.jaas.config": oauth,
                "listener.name.sasl.oauthbearer.connections.max.reauth.ms": "3600000",
                "listener.name.sasl.plain.sasl.jaas.config": plain,
                "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
                "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": "User:ANONYMOUS",
            },
            format_options=[
                f"--add-scram=SCRAM-SHA-{bits}=[name={user},password={PASSWORD}]"
                for user in USERS
                for bits in (256, 512)
            ],
        )

    def login(self, user, mechanism="SCRAM-SHA-512"):
        """The environment in which kubefold is this user."""
        return self.tls("SASL") | {
            "KUBEFOLD_KAFKA_SASL_MECHANISM": mechanism,
            "KUBEFOLD_KAFKA_USERNAME": user,
            "KUBEFOLD_KAFKA_PASSWORD": PASSWORD,
        }

    def certificate(self, name):
        """The environment in which kubefold is the user CN=`name`."""
        identity = self.authority.issue(name)
        return self.tls("MUTUAL") | {"KUBEFOLD_KAFKA_CERT_FILE": identity.cert, "KUBEFOLD_KAFKA_KEY_FILE": identity.key}

    def tls(self, listener="TLS"):
        return {"KUBEFOLD_BROKER": self.listeners[listener], "KUBEFOLD_KAFKA_CA_FILE": self.authority.ca}

    def create(self, topics):
        wanted = {
            topic["name"]: {
                "num_partitions": topic["partitions"],
                "replication_factor": topic["replicas"],
                "configs": topic["config"],
            }
            for topic in topics
        }
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            admin.create_topics(wanted)
            admin.wait_for_topics(list(wanted))

    def grant(self, user, acls):
        entries = [
            ACL(
                f"User:{user}",
                "*",
                ACLOperation[operation.replace("Configs", "_Configs").upper()],
                ACLPermissionType.ALLOW,
                ResourcePattern(ResourceType[acl["resource"].upper()], acl["prefix"], ACLResourcePatternType.PREFIXED),
            )
            for acl in acls
            for operation in acl["operations"]
        ]
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            assert not admin.create_acls(entries)["failed"]
            # The controller answers before the broker has applied them.
            anything = ResourcePatternFilter(ResourceType.ANY, None, ACLResourcePatternType.ANY)
            of_user = ACLFilter(f"User:{user}", None, ACLOperation.ANY, ACLPermissionType.ANY, anything)
            eventually(lambda: set(entries) <= set(admin.describe_acls(of_user)[0]))

    def provision(self, kubefold, prefix, *users):
        """Do as an administrator would with what `kubefold topics` prints, and return the ACLs."""
        printed = kubefold.run("topics", "--topic-prefix", prefix, "--replicas", 1, "--format", "json")
        document = json.loads(printed.stdout)
        self.create(document["topics"])
        for user in users:
            self.grant(user, document["acls"])
        return document["acls"]
