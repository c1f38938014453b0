# `docker compose up -d --wait` starts Plumewatch (:8000), Prometheus and Grafana (:3000).
# Options go in .env; docs/deployment.md has those, the demo and the GPU.

name: plumewatch

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-own-image: &own-image
  <<: *confined
  build:
    context: .
    dockerfile: docker/Dockerfile
    target: cpu
  read_only: true
  tmpfs: [/tmp]

x-secrets-made: &secrets-made
  secrets:
    condition: service_completed_successfully

services:
  secrets:
    <<: *own-image
    entrypoint: [python, -m, plumewatch.container, secrets]
    command: [/secrets/metrics/token, /secrets/grafana/password]
    network_mode: none
    healthcheck:
      disable: true
    volumes:
      - metrics-secret:/secrets/metrics
      - grafana-secret:/secrets/grafana

  plumewatch:
    <<: *own-image
    depends_on: *secrets-made
    restart: unless-stopped
    init: true
    ulimits:
      nofile: 16384
    env_file: [{ path: .env, required: false }]
    ports: ["${PLUMEWATCH_BIND:-127.0.0.1}:8000:8000"]
    environment:
      PLUMEWATCH_PUBLIC_URL: ${PLUMEWATCH_PUBLIC_URL:-http://127.0.0.1:8000}
      PLUMEWATCH_METRICS_TOKEN_FILE: /secrets/metrics/token
    volumes:
      - data:/var/lib/plumewatch
      - metrics-secret:/secrets/metrics:ro

  # It has no login, so it has no port unless docker/compose.prometheus.yml is added.
  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    depends_on: *secrets-made
    restart: unless-stopped
    group_add: ["10001"]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
      - --storage.tsdb.retention.size=2GB
    volumes:
      - ./docker/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
      - metrics-secret:/secrets/metrics:ro

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.1
    depends_on: *secrets-made
    restart: unless-stopped
    group_add: ["10001"]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/plumewatch.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - ./docker/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./docker/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana:/var/lib/grafana
      - grafana-secret:/secrets/grafana:ro

  mediamtx:
    <<: *confined
    profiles: [demo]
    image: bluenviron/mediamtx:1.17.1-ffmpeg
    user: "65534:65534"
    volumes:
      - ./docker/demo/mediamtx.yml:/mediamtx.yml:ro
      - ./service/plumewatch/assets/demo:/footage:ro

  demo-cameras:
    <<: *own-image
    profiles: [demo]
    depends_on:
      plumewatch:
        condition: service_healthy
      mediamtx:
        condition: service_started
    # On the service's own loopback, where the data folder's token may be used.
    network_mode: service:plumewatch
    command: [cameras, import, /cameras.csv]
    env_file: [{ path: .env, required: false }]
    healthcheck:
      disable: true
    volumes:
      - ./docker/demo/cameras.csv:/cameras.csv:ro
      - data:/var/lib/plumewatch:ro

volumes:
  data:
  prometheus:
  grafana:
  metrics-secret:
  grafana-secret:
