# The channels carry a fire to people. These rules are for whoever keeps the service running.
groups:
  - name: plumewatch
    rules:
      - alert: PlumewatchFire
        # Without `state`, so that an acknowledgement does not end one alert and begin another.
        # `topk`, since after Prometheus' own restart a camera's old name or state lingers.
        expr: |
          sum by (instance, camera_id, label) (plumewatch_camera_alerts{muted="false"})
            * on (instance, camera_id) group_left (name)
          topk by (instance, camera_id) (1, max by (instance, camera_id, name) (plumewatch_camera_info))
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.label | title }} at {{ $labels.name }}"

      - alert: PlumewatchCameraBlind
        expr: |
          max by (instance, camera_id, name) (plumewatch_camera_info{state=~"fault|connecting"})
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }} would not show a fire"

      - alert: PlumewatchDown
        expr: |
          max by (instance) (up{job="plumewatch"}) == 0
            or max by (instance) (plumewatch_service_fault{reason=~"worker|ray"}) == 1
            or absent(up{job="plumewatch"})
        for: 20s
        labels: { severity: critical }
        annotations:
          summary: Plumewatch watches no camera

      - alert: PlumewatchOverloaded
        expr: max by (instance) (plumewatch_service_fault{reason="overload"}) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Plumewatch drops looks, so alarms come late

      - alert: PlumewatchDeliveryFailing
        expr: max by (instance, channel_id, name) (plumewatch_channel_failing) == 1
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "The channel {{ $labels.name }} does not deliver"

      - alert: PlumewatchDiskLow
        expr: |
          max by (instance) (plumewatch_disk_free_bytes) < 2e9
            or max by (instance) (plumewatch_service_fault{reason=~"disk|store"}) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Plumewatch's disk is nearly full, or cannot be written

      - alert: PlumewatchLosingRecords
        expr: max by (instance, reason) (plumewatch_service_fault{reason=~"damage|internal"}) == 1
        labels: { severity: critical }
        annotations:
          summary: "Plumewatch has the fault {{ $labels.reason }}, and may lose records"
