# Alerts on the metrics of `gazed bridge prometheus`. Name this file under rule_files in prometheus.yml.
groups:
  - name: gazed
    rules:
      - alert: GazedBridgeDown
        expr: up{job="gazed"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check its network and its bridge."
      - alert: GazedDaemonDown
        expr: gazed_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The daemon on {{ $labels.instance }} does not answer. `gazed status` says why it ended."
      - alert: GazedFault
        expr: gazed_fault == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} stopped for {{ $labels.cause }}. `gazed status` gives the remedy."
      - alert: GazedDeviceSilent
        expr: gazed_device_connected == 0 or gazed_device_age_seconds > 5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not hear its {{ $labels.device }}. Check power and cable."
      - alert: GazedBadFrames
        expr: rate(gazed_device_bad_frames_total[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.device }} link of {{ $labels.instance }} garbles frames. Check its cable."
      - alert: GazedMissingTicks
        expr: rate(gazed_missed_ticks_total[5m]) > 0.01 * gazed_loop_rate_hertz
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The loop on {{ $labels.instance }} misses over 1% of its ticks. Run `gazed check`."
      - alert: GazedOffTarget
        expr: gazed_aim{aim=~"out_of_reach|lost"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The target of {{ $labels.instance }} is {{ $labels.aim }}. Turn the body, or give another."
      - alert: GazedHighEffort
        expr: avg_over_time(gazed_effort_ratio[5m]) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.axis }} of {{ $labels.instance }} works near its limit. Check its load."
      - alert: GazedLearnerFallback
        expr: gazed_learner_fallback == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Plain feedback stands in for the {{ $labels.part }} learner of {{ $labels.instance }}."
      - alert: GazedWarning
        expr: gazed_warnings > 0 unless on (job, instance) gazed_learner_fallback == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a warning, as for heat or supply. See `gazed status`."
      - alert: GazedRecordingStopped
        expr: gazed_recording_stopped == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has stopped recording. Free some space on its disk."
