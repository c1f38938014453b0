# docker build -f docker/Dockerfile --target cpu -t plumewatch .     (or --target gpu, or tensorrt)

FROM python:3.13-slim-trixie AS build
ENV PIP_NO_CACHE_DIR=1
COPY . /src/plumewatch
# Such as satellite,cluster
ARG EXTRAS
RUN python3 -m venv /opt/plumewatch \
    && /opt/plumewatch/bin/pip install "/src/plumewatch${EXTRAS:+[$EXTRAS]}"

# NVIDIA's libraries come as wheels, and the container toolkit brings the driver.
FROM build AS build-gpu
RUN /opt/plumewatch/bin/pip install "/src/plumewatch[cuda]"

# A stage of its own, since TensorRT's package downloads its libraries from NVIDIA's own index.
FROM build-gpu AS build-tensorrt
RUN /opt/plumewatch/bin/pip install "/src/plumewatch[tensorrt]"

FROM python:3.13-slim-trixie AS base
# The wheel of rasterio, in the satellite extra, links it and does not bring it.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/plumewatch plumewatch \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/plumewatch \
    && install -d -o 10001 -g 10001 -m 750 /secrets/metrics /secrets/grafana
# TensorRT's engines are cached under the home folder, and so outlast the container.
ENV PATH="/opt/plumewatch/bin:$PATH" \
    HOME=/var/lib/plumewatch \
    PLUMEWATCH_DATA_DIR=/var/lib/plumewatch \
    PLUMEWATCH_HOST=0.0.0.0
USER 10001:10001
VOLUME /var/lib/plumewatch
EXPOSE 8000
ENTRYPOINT ["plumewatch"]
CMD ["serve"]

FROM base AS base-gpu
# A container that was given no GPU stops, and does not go on slowly on the CPU.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video \
    PLUMEWATCH_DEVICE=cuda
HEALTHCHECK --interval=15s --timeout=10s --start-period=20m \
    CMD ["python", "-m", "plumewatch.container", "ready"]

FROM base-gpu AS gpu
COPY --from=build-gpu /opt/plumewatch /opt/plumewatch

FROM base-gpu AS tensorrt
COPY --from=build-tensorrt /opt/plumewatch /opt/plumewatch
ENV PLUMEWATCH_DEVICE=tensorrt

FROM base AS cpu
COPY --from=build /opt/plumewatch /opt/plumewatch
HEALTHCHECK --interval=15s --timeout=10s --start-period=1m \
    CMD ["python", "-m", "plumewatch.container", "ready"]
