# Example rules. They expect the scrape job to be called cronbeat; docs/http.md has its configuration.
groups:
  - name: cronbeat
    rules:
      - alert: CronbeatDown
        expr: up{job="cronbeat"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "cronbeat does not answer, so it cannot send its own alerts" }
      - alert: CronbeatUnhealthy
        expr: cronbeat_healthy == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "cronbeat's {{ $labels.part }} has stopped working" }
      - alert: CronbeatCannotAlert
        expr: cronbeat_alert_targets_failing > 0 or cronbeat_link_up == 0
        for: 15m
        labels: { severity: critical }
        annotations: { summary: "Messages do not reach a chat or a phone. Run: cronbeat alerts test" }
      - alert: CronbeatJobAiling
        expr: cronbeat_job_ailing == 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.name }} is failing or not running. Run: cronbeat why {{ $labels.name }}" }
      - alert: CronbeatAlertIgnored
        expr: cronbeat_alerts_unacknowledged > 0
        for: 2h
        labels: { severity: warning }
        annotations: { summary: "An alert has waited two hours for someone" }
      - alert: CronbeatQueueStalled
        expr: cronbeat_queue_age_seconds > 3600
        labels: { severity: warning }
        annotations: { summary: "A task has been queued for over an hour" }
