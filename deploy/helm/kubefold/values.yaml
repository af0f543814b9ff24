image:
  # Required. Build the Dockerfile, and push it to a registry that the cluster can pull from.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  # sha256:..., to pin the image whatever the tag points to.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The Secrets must be in the release's namespace. The default keys are those that Strimzi writes.
kafka:
  # Required. HOST:PORT, or several with commas.
  broker: ""
  topicPrefix: kubefold
  tls:
    # Implied by either Secret. Without caSecret, the image's public CAs are trusted.
    enabled: false
    caSecret: ""
    caKey: ca.crt
    # For mutual TLS.
    clientSecret: ""
    clientCertKey: user.crt
    clientKeyKey: user.key
  sasl:
    # Setting it turns SASL on.
    passwordSecret: ""
    passwordKey: password
    # By default the name of the Secret, which is how Strimzi names it.
    username: ""
    # PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.
    mechanism: SCRAM-SHA-512
    # For OAUTHBEARER: where to get tokens, with the username and password as client credentials.
    tokenUrl: ""
    scope: ""
    # For OAUTHBEARER without a Secret: the path of a token that you mount, such as a projected ServiceAccount's.
    tokenFile: ""

# False: kueue_pending_workloads is served as kubefold_kueue_pending_workloads, and so on, so that sums do
# not double in a Prometheus that also scrapes the controllers. The dashboards and alerts follow this setting.
replaceControllerMetrics: false

# Also fold Kueue's per-LocalQueue families.
localQueueMetrics: false

# Labels of Workloads and queues to put on Kueue's series: [team] gives custom_team.
kueueLabels: []

# Ready-made metrics, with the rights that they need: argo-workflows, dra, jobs, jobset, kubeflow-trainer, kuberay,
# pods and volcano.
presets: []

# Custom metrics and sampling targets: a name for each file, and its text. The watcher is granted the kinds
# that they name. For example: --set-file config.flux=flux.yaml
config: {}

# text or json.
logFormat: json

web:
  # /metrics shows every tenant's numbers, so it needs a bearer token. By default one is generated and kept across
  # upgrades. Tools that render without reading the cluster, such as Argo CD, need a Secret of your own here.
  tokenSecret: ""
  tokenKey: token
  # Serve HTTPS from a Secret with tls.crt, tls.key and ca.crt, valid for the Service's name, NAME.NAMESPACE.svc.
  tlsSecret: ""

watcher:
  enabled: true
  # A second one is a hot spare: nothing is counted twice, but the log grows twice as fast.
  replicas: 1
  # Becomes the label `cluster`. Each cluster that shares the topics needs its own.
  cluster: ""
  # Add scheduler for the metrics of Pods, at the cost of watching every Pod.
  systems: [katib, capsule, kueue, nfd]
  # By default all. Kinds that have no namespace are watched either way.
  namespaces: []
  # Any other option, such as KUBEFOLD_BUFFER_SIZE: 512MiB. The memory limit must leave room for that buffer.
  env: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # For the certificates and tokens of sampling targets.
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

worker:
  # False in a cluster that only sends to the topics of another.
  enabled: true
  replicas: 2
  # Any other option, such as KUBEFOLD_METRIC_DENYLIST: capsule_claim_.*
  env: {}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# On every object and pod.
commonLabels: {}

service:
  annotations: {}

# For the page. It still needs the token, so give it TLS.
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: false
  # Who may reach the web port, besides this release's pods. Name your Prometheus and your ingress controller.
  from:
    - podSelector: {}
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  # With no rule, all egress is allowed. Rules must let through DNS, Kafka and the API server.
  egress: []

# The archiver serves it, with the present and the past.
page:
  # This cluster's users sign in with their own tokens, and see what its RBAC lets them list. In a release without a
  # watcher, that needs this cluster's name in watcher.cluster.
  tenants: true
  # A Secret whose key `token` proves an authenticating proxy.
  proxyTokenSecret: ""
  # The text of a price list, as from --set-file page.prices=prices.yaml
  prices: ""

# Keeps the past in a store: on a volume, unless you name a bucket. It runs only beside the workers.
archiver:
  enabled: true
  # s3://BUCKET/PREFIX, gs://... or az://...
  bucket: ""
  # A Secret whose keys become environment variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  bucketSecret: ""
  # For a cloud's workload identity, in place of that Secret.
  serviceAccountAnnotations: {}
  # `helm uninstall` leaves the claim. A million records take about 200 MB.
  volume:
    size: 20Gi
    # By default the cluster's default.
    storageClass: ""
    existingClaim: ""
  # Such as 7d: older records are removed from Kafka once the store has them. By default nothing is.
  keepInKafka: ""
  # Such as 400d: an older past is removed from the store. By default nothing is.
  keep: ""
  # Any other option, or a setting of the bucket such as AWS_REGION or AWS_ENDPOINT_URL.
  env: {}
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 3Gi}
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

rbac:
  # False if you grant the watcher's ServiceAccount what `kubefold config rbac` prints yourself.
  create: true
  # With watcher.namespaces: which kinds of `config` have no namespace, as PLURAL.GROUP.
  clusterScoped: []
  # For each plug-in in watcher.systems, the resources that it watches, as PLURAL.GROUP: {backups: [backups.velero.io]}
  plugins: {}

# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# A ScrapeConfig, a PodMonitor and a PrometheusRule.
prometheusOperator:
  # auto: if the cluster has the ScrapeConfig CRD.
  enabled: auto
  # What your Prometheus selects them by. For kube-prometheus-stack, that is the name of its Helm release.
  labels:
    release: kube-prometheus-stack
  interval: 30s
  scrapeTimeout: 25s
  # Names of alerts to leave out.
  disabledAlerts: []

# A ConfigMap for each dashboard, for Grafana's sidecar to load.
dashboards:
  enabled: true
  labels:
    grafana_dashboard: "1"
  annotations: {}

fullnameOverride: ""
