# For the Compose stack. The rules expect one job for each --name, with a name that starts with pbv.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: pbv
    static_configs:
      - targets: ["worker-1:9464", "worker-2:9464"]
