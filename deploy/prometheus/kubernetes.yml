# For a Prometheus in the workers' namespace. It finds every pod behind the headless Service, ready or not.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: pbv
    dns_sd_configs:
      - names: [pbv]
        type: A
        port: 9464
