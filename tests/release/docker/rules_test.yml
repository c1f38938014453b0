rule_files: [../../../docker/prometheus/rules.yml]
evaluation_interval: 5s
tests:
  - name: a sound site, with a muted alert, a paused camera and hiccups, is quiet
    interval: 5s
    input_series:
      - { series: 'up{job="plumewatch", instance="a"}', values: 1x20 0 0 1x20 }
      - { series: 'plumewatch_camera_info{instance="a", camera_id="1", name="Yard", state="online"}', values: 1x42 }
      - { series: 'plumewatch_camera_info{instance="a", camera_id="2", name="Gate", state="paused"}', values: 1x42 }
      - { series: 'plumewatch_camera_alerts{instance="a", camera_id="1", label="fire", state="open", muted="true"}', values: 1x42 }
      - { series: 'plumewatch_service_fault{instance="a", reason="overload"}', values: 0x15 1x7 0x20 }
      - { series: 'plumewatch_channel_failing{instance="a", channel_id="c", name="Mail"}', values: 0x20 1 1 0x20 }
      - { series: 'plumewatch_disk_free_bytes{instance="a"}', values: 3000000000x42 }
    promql_expr_test:
      - { expr: 'max_over_time(ALERTS{alertstate="firing"}[4m])', eval_time: 210s, exp_samples: [] }

  - name: each trouble fires its rule
    interval: 5s
    input_series:
      - { series: 'up{job="plumewatch", instance="a"}', values: 1x20 }
      - { series: 'up{job="plumewatch", instance="b"}', values: 0x20 }
      - { series: 'plumewatch_service_fault{instance="c", reason="worker"}', values: 1x20 }
      - { series: 'plumewatch_camera_info{instance="a", camera_id="1", name="Yard", state="online"}', values: 1x20 }
      - { series: 'plumewatch_camera_alerts{instance="a", camera_id="1", label="fire", state="acknowledged", muted="false"}', values: 1x20 }
      - { series: 'plumewatch_camera_info{instance="a", camera_id="1", name="Yard", state="paused"}', values: "1" }
      # From one kind of blindness to another, which must not start the wait again.
      - { series: 'plumewatch_camera_info{instance="a", camera_id="2", name="Gate", state="connecting"}', values: 1x3 stale }
      - { series: 'plumewatch_camera_info{instance="a", camera_id="2", name="Gate", state="fault"}', values: _x4 1x16 }
      - { series: 'plumewatch_service_fault{instance="a", reason="overload"}', values: 1x20 }
      - { series: 'plumewatch_channel_failing{instance="a", channel_id="c", name="Mail"}', values: 1x20 }
      - { series: 'plumewatch_disk_free_bytes{instance="a"}', values: 1000000000x20 }
      - { series: 'plumewatch_service_fault{instance="c", reason="store"}', values: 1x20 }
    alert_rule_test:
      - alertname: PlumewatchFire
        eval_time: 0s
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, camera_id: "1", label: fire, name: Yard }
            exp_annotations: { summary: Fire at Yard }
      - alertname: PlumewatchCameraBlind
        eval_time: 30s
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, camera_id: "2", name: Gate }
            exp_annotations: { summary: Gate would not show a fire }
      - alertname: PlumewatchDown
        eval_time: 20s
        exp_alerts:
          - exp_labels: { severity: critical, instance: b }
            exp_annotations: &down { summary: Plumewatch watches no camera }
          - exp_labels: { severity: critical, instance: c }
            exp_annotations: *down
      - alertname: PlumewatchOverloaded
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "Plumewatch drops looks, so alarms come late" }
      - alertname: PlumewatchDeliveryFailing
        eval_time: 30s
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, channel_id: c, name: Mail }
            exp_annotations: { summary: The channel Mail does not deliver }
      - alertname: PlumewatchDiskLow
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: &disk { summary: "Plumewatch's disk is nearly full, or cannot be written" }
          - exp_labels: { severity: warning, instance: c }
            exp_annotations: *disk

  - name: a job that was taken out of the configuration is down too
    input_series: []
    alert_rule_test:
      - alertname: PlumewatchDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: plumewatch }
            exp_annotations: *down

  - name: a damaged database, and a downtime that needs no rule
    interval: 15s
    input_series:
      - series: plumewatch_service_fault{instance="a", reason="damage"}
        values: 0x3 1x8
      - series: plumewatch_service_fault{instance="a", reason="downtime"}
        values: 1x12
    alert_rule_test:
      - { eval_time: 30s, alertname: PlumewatchLosingRecords, exp_alerts: [] }
      - eval_time: 2m
        alertname: PlumewatchLosingRecords
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, reason: damage }
            exp_annotations: { summary: "Plumewatch has the fault damage, and may lose records" }
