# In .env: COMPOSE_FILE=docker-compose.yml:docker/compose.gpu.yml:docker/compose.tensorrt.yml
# The build downloads TensorRT from NVIDIA's own package index.

services:
  plumewatch:
    build:
      target: tensorrt
