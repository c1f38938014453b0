# In .env: COMPOSE_FILE=docker-compose.yml:docker/compose.gpu.yml
# The host needs NVIDIA's driver, 580 or later, and its container toolkit.

services:
  plumewatch:
    build:
      target: gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu, compute, utility, video]
