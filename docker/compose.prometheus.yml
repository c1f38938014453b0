# In .env: COMPOSE_FILE=docker-compose.yml:docker/compose.prometheus.yml
# Prometheus has no login, so every user of this machine can then read camera names and alarms.

services:
  prometheus:
    ports: ["127.0.0.1:9090:9090"]
