"""SASL OAUTHBEARER on a real broker. The token endpoint is a stand-in, which issues unsigned tokens."""

import json
import time
from base64 import b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs

import pytest

from tests.support import katib
from tests.support.deployment import Containers, pod_of, render, wait_until_ready
from tests.support.folding import series
from tests.support.process import eventually, free_port, scrape
from tests.support.sampling import Endpoint

SECRET = "s3cret"
LIFE = 4  # seconds


def token(user, life=600):
    parts = {"alg": "none"}, {"sub": user, "iat": time.time() - 900, "exp": time.time() + life}
    return "".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


class Issuing(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        user, secret = b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode().split(":")
        known = (secret, form) == (SECRET, {"grant_type": ["client_credentials"], "scope": ["kafka"]})
        answer = {"access_token": token(user, LIFE), "expires_in": LIFE} if known else {"error": "invalid_client"}
        self.server.requests.append(answer)
        self.send_response(200 if known else 401)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer(secured):
    with Endpoint(identity=secured.authority.issue("issuer")) as endpoint:
        endpoint.RequestHandlerClass = Issuing
        yield endpoint


def login(secured, **options):
    named = {f"KUBEFOLD_KAFKA_{name.upper()}": value for name, value in options.items()}
    return secured.tls("SASL") | {"KUBEFOLD_KAFKA_SASL_MECHANISM": "OAUTHBEARER"} | named


def test_the_charts_worker_outlives_its_tokens(secured, issuer, kubefold, prefix, tmp_path):
    secured.provision(kubefold, prefix, "olive")
    sasl = {"mechanism": "OAUTHBEARER", "passwordSecret": "olive", "tokenUrl": issuer.url, "scope": "kafka"}
    kafka = {"broker": secured.listeners["SASL"], "topicPrefix": prefix, "tls": {"caSecret": "ca"}, "sasl": sasl}
    secrets = {"password": SECRET, "ca.crt": secured.authority.ca.read_text(), "token": "web"}
    (tmp_path / "token").write_text(token("olive") + "\n")
    from_file = login(secured, oauth_token_file=tmp_path / "token", oauth_extension="logicalCluster=a")

    with Containers(tmp_path) as containers:
        own = {"KUBEFOLD_KAFKA_OAUTH_CA_FILE": secured.authority.ca, "KUBEFOLD_LOG_LEVEL": "debug"}
        worker = containers.start_pod(pod_of(render(kafka=kafka), "worker"), lambda *_: secrets, **own)
        wait_until_ready(worker)
        time.sleep(LIFE + 1)  # The broker has now ended every session that began with an earlier token.
        objects = json.dumps(katib.experiment())
        assert kubefold.run("publish", "-", "--topic-prefix", prefix, input=objects, env=from_file).returncode == 0
        url, headers = f"http://{worker.address}/metrics", {"Authorization": "Bearer web"}
        eventually(lambda: sum(series(scrape(url, headers), "kubefold_katib_experiments_current").values()) == 1)
        assert worker.stop() == 0
    for secret in SECRET, *(answer["access_token"] for answer in issuer.requests):
        assert secret not in worker.log()


def test_a_failed_login_is_one_line_with_the_cause(secured, issuer, kubefold, tmp_path):
    (tmp_path / "expired").write_text(token("olive", life=-60))
    client = {"oauth_token_url": issuer.url, "username": "olive", "password": f"not-{SECRET}"}
    causes = {
        "refused the OAuth token": {"oauth_token_file": tmp_path / "expired"},
        "HTTP 401 'invalid_client'": client | {"oauth_ca_file": secured.authority.ca},
        "give its CA as --kafka-oauth-ca-file": client,
        "no answer from http://127.0.0.1": client | {"oauth_token_url": f"http://127.0.0.1:{free_port()}/token"},
        "either --kafka-oauth-token-file or": {},
    }
    for cause, options in causes.items():
        done = kubefold.run("status", env=login(secured, **options))
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        assert cause in done.stderr
        assert SECRET not in done.stderr
