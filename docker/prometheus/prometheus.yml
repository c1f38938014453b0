global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

scrape_configs:
  - job_name: plumewatch
    authorization:
      credentials_file: /secrets/metrics/token
    static_configs:
      - targets: ["plumewatch:8000"]
