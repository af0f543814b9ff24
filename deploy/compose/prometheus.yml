global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules/*.yaml

scrape_configs:
  # Every worker serves the whole answer, so a second target would double each sum.
  - job_name: kubefold
    honor_labels: true
    static_configs:
      - targets: ["workers:6066"]

  - job_name: kubefold-telemetry
    metrics_path: /telemetry
    honor_labels: true
    static_configs:
      - targets: ["worker-1:6066", "worker-2:6066", "archiver:6066"]
    # By DNS, since the demo has no watcher and must not report one as down.
    dns_sd_configs:
      - names: [watcher]
        type: A
        port: 6066
