# docker compose -f docker-compose.yml -f docker/compose.gpu.yml up -d --build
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
