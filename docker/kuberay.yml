# Plumewatch on KubeRay. NOT RUN: no Kubernetes has ever been given this file.
#
# It needs:
# - KubeRay 1.4 or later, without ENABLE_LOGIN_SHELL: a login shell resets the image's PATH
# - the image, with Ray in it: docker build -f docker/Dockerfile --build-arg EXTRAS=cluster ...
# - a secret `plumewatch` with the keys ray-token, database-url and token
# - a claim `plumewatch-data` that several pods can write (ReadWriteMany). The hubs keep
#   the key to the stored passwords there, as secret.key: back it up with the database's dumps
#
# A hub is a Ray driver, so it runs beside a Ray node that has no cores to give.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: plumewatch
spec:
  rayVersion: "2.61.0"
  headGroupSpec:
    rayStartParams: { num-cpus: "0", node-manager-port: "6380" }
    template:
      spec:
        # Or each Service would set variables in the pod, PLUMEWATCH_PORT=tcp://... among them.
        enableServiceLinks: false
        containers:
          - name: ray
            image: &image plumewatch:cluster
            env: &ray-env
              - { name: RAY_USAGE_STATS_ENABLED, value: "0" }
              - &token-mode { name: RAY_AUTH_MODE, value: token }
              - &ray-token
                name: RAY_AUTH_TOKEN
                valueFrom: { secretKeyRef: { name: plumewatch, key: ray-token } }
            resources: { limits: { cpu: "2", memory: 4Gi } }
            # KubeRay's own probes need Ray's dashboard, which the image lacks.
            readinessProbe: &probe { tcpSocket: { port: 6380 }, initialDelaySeconds: 15 }
            livenessProbe: *probe
  workerGroupSpecs:
    - groupName: cameras
      replicas: 2
      minReplicas: 2
      maxReplicas: 100
      rayStartParams: { labels: site=main, node-manager-port: "6380" }
      template:
        spec:
          enableServiceLinks: false
          containers:
            - name: ray
              image: *image
              env: *ray-env
              readinessProbe: *probe
              livenessProbe: *probe
              resources: { limits: { cpu: "4", memory: 8Gi } }
    - groupName: hubs
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: { num-cpus: "0", node-manager-port: "6380" }
      template:
        spec:
          enableServiceLinks: false
          securityContext: { fsGroup: 10001 }
          # A driver finds its node's processes through their sockets and shared memory.
          shareProcessNamespace: true
          volumes:
            - { name: ray, emptyDir: {} }
            - { name: memory, emptyDir: { medium: Memory } }
            - { name: data, persistentVolumeClaim: { claimName: plumewatch-data } }
          containers:
            - name: ray
              image: *image
              env: *ray-env
              readinessProbe: *probe
              livenessProbe: *probe
              resources: { limits: { cpu: "1", memory: 1Gi } }
              volumeMounts:
                - &sockets { name: ray, mountPath: /tmp/ray }
                - &memory { name: memory, mountPath: /dev/shm }
            - name: hub
              image: *image
              args: [serve, --ray, "plumewatch-head-svc:6379"]
              env:
                - *token-mode
                - *ray-token
                - name: PLUMEWATCH_DATABASE_URL
                  valueFrom: { secretKeyRef: { name: plumewatch, key: database-url } }
                - name: PLUMEWATCH_TOKEN
                  valueFrom: { secretKeyRef: { name: plumewatch, key: token } }
              resources: { limits: { cpu: "2", memory: 2Gi } }
              volumeMounts: [*sockets, *memory, { name: data, mountPath: /var/lib/plumewatch }]
              # A standby answers 503 here, so the service leads to the hub in charge.
              readinessProbe: { httpGet: { path: /, port: 8000 }, periodSeconds: 2 }
---
apiVersion: v1
kind: Service
metadata:
  name: plumewatch
spec:
  selector: { ray.io/cluster: plumewatch, ray.io/group: hubs }
  ports: [{ port: 8000 }]
