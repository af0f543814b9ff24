# docker compose up                   watches the cluster of your kubeconfig
# docker compose --profile demo up    simulates one
#
# The page: http://127.0.0.1:6068   Grafana: http://127.0.0.1:3000   Prometheus: http://127.0.0.1:9090
# docs/deploying.md has the rest.
name: kubefold

x-kubefold: &kubefold
  build: .
  pull_policy: build
  environment: &environment
    KUBEFOLD_BROKER: kafka:19092
    KUBEFOLD_LISTEN: 0.0.0.0:6066
  depends_on:
    kafka:
      condition: service_healthy
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as http; http.urlopen('http://127.0.0.1:6066/readyz')"]
    interval: 10s
    timeout: 5s
    start_period: 2m
  init: true
  read_only: true
  tmpfs: [/tmp] # The Kubernetes client puts a kubeconfig's embedded certificates there.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s

x-worker: &worker
  <<: *kubefold
  command: [worker]
  networks:
    default:
      aliases: [workers] # Prometheus scrapes /metrics from whichever answers to this name.

services:
  kafka:
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1 # A lone broker has no replica to recover from after a power cut.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 2
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 20s
      start_period: 2m
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped
    stop_grace_period: 1m

  watcher:
    <<: *kubefold
    profiles: ["", cluster] # The empty name is the profile that Compose uses when none is given.
    command: [watch]
    environment:
      <<: *environment
      KUBEFOLD_KUBECONFIG: /etc/kubefold/kubeconfig
    user: "${WATCHER_UID:-1000}" # A kubeconfig can be read only by its owner.
    volumes:
      - type: bind
        source: ${KUBECONFIG:-~/.kube/config}
        target: /etc/kubefold/kubeconfig
        read_only: true
        bind:
          create_host_path: false

  demo:
    <<: *kubefold
    profiles: [demo]
    command: [demo, --feed-only]
    healthcheck:
      disable: true # It serves nothing. KubefoldSourceStale fires if it stalls.

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:6066:6066"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:6067:6066"]

  archiver:
    <<: *kubefold
    command: [archive]
    environment:
      <<: *environment
      KUBEFOLD_STORE: /var/lib/kubefold/store
      KUBEFOLD_WORKER_URL: http://workers:6066
    ports: ["127.0.0.1:6068:6066"]
    volumes: ["store:/var/lib/kubefold"]

  prometheus:
    image: prom/prometheus:v3.5.0
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      start_period: 1m
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/helm/kubefold/rules:/etc/prometheus/rules:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/queues.json
    depends_on:
      prometheus:
        condition: service_healthy
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 1m
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/compose/grafana-datasource.yml:/etc/grafana/provisioning/datasources/kubefold.yml:ro
      - ./deploy/compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/kubefold.yml:ro
      - ./deploy/helm/kubefold/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  kafka: # The log. Everything else can be made again from it.
  store: # Its past. With KUBEFOLD_KEEP_IN_KAFKA, the only copy of that.
  prometheus:
  grafana:
