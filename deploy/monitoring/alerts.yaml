# Prometheus alerts for autoetcd. Load them once, however many clusters there are:
# the targets of one cluster are those that share cluster, namespace and job.
# Order matters, since a rule that reads ALERTS gives way to those above it.
groups:
  - name: autoetcd
    rules:
      # A cluster is known by its last hour. After that the alert keeps itself alive
      # for as long as the cluster has targets.
      - alert: AutoetcdDown
        expr: |
          (
            group by (cluster, namespace, job) (present_over_time(autoetcd_voters[1h]))
            or group by (cluster, namespace, job) (ALERTS{alertname="AutoetcdDown"} and on (cluster, namespace, job) up)
          )
          unless group by (cluster, namespace, job) (autoetcd_voters)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No host of the cluster answers.
          description: 'Prometheus can scrape no host of {{ $labels.job }}.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcddown

      # A voter is healthy only if a quorum has just answered it.
      - alert: AutoetcdNoQuorum
        expr: |
          max by (cluster, namespace, job) (autoetcd_healthy_voters) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The cluster serves no clients.
          description: 'No voter of {{ $labels.job }} can serve a linearizable read.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdnoquorum

      - alert: AutoetcdConflict
        expr: |
          max by (cluster, namespace, job) (autoetcd_state{state="conflict"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Hosts hold histories that must not merge.
          description: 'Clients of {{ $labels.job }} may see different data on different hosts.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdconflict

      - alert: AutoetcdFoundedAgain
        expr: |
          group by (cluster, namespace, job) (
            autoetcd_cluster_info{lineage!=""}
            unless on (cluster, namespace, job, lineage) present_over_time(autoetcd_cluster_info[1d] offset 1h)
          )
          and on (cluster, namespace, job) present_over_time(autoetcd_cluster_info{lineage!=""}[1d] offset 1h)
        labels: {severity: critical}
        annotations:
          summary: A new cluster has taken the place of the old one.
          description: '{{ $labels.job }} has a new lineage, which lacks the old keys.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdfoundedagain

      - alert: AutoetcdRecovered
        expr: |
          max by (cluster, namespace, job) (autoetcd_generation)
          > (max by (cluster, namespace, job) (max_over_time(autoetcd_generation[1d] offset 1h)) > 0)
        labels: {severity: warning}
        annotations:
          summary: The cluster was recovered or restored.
          description: '{{ $labels.job }} has begun generation {{ $value }}, and may have lost its last writes.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdrecovered

      - alert: AutoetcdDiskStalled
        expr: |
          max by (cluster, namespace, job, address) (autoetcd_member_problem{cause="disk-stalled"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A member's disk has stalled.
          description: '{{ $labels.address }} of {{ $labels.job }} waits for a sync that does not return.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcddiskstalled

      - alert: AutoetcdDiskFull
        expr: |
          max by (cluster, namespace, job, address) (autoetcd_member_problem{cause="disk-full"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A member's disk is full.
          description: '{{ $labels.address }} of {{ $labels.job }} has no space left for its data.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcddiskfull

      - alert: AutoetcdCertificateExpired
        expr: |
          max by (cluster, namespace, job, address) (autoetcd_member_problem{cause="certificate-expired"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A member's certificate has expired.
          description: '{{ $labels.address }} of {{ $labels.job }} is refused on each new connection.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdcertificateexpired

      - alert: AutoetcdOneWayLink
        expr: |
          max by (cluster, namespace, job, address) (autoetcd_member_problem{cause="one-way-link"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A link works in one direction only.
          description: '{{ $labels.address }} of {{ $labels.job }} calls another member, but cannot be called by it.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdonewaylink

      # Only hosts that see a quorum are believed. The wait outlasts a reboot.
      - alert: AutoetcdHostUnreachable
        expr: |
          max by (cluster, namespace, job, address) (autoetcd_member_problem{cause="unreachable"} and on (cluster, namespace, job, instance) autoetcd_healthy_voters > 0) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A member's host answers nothing.
          description: '{{ $labels.address }} of {{ $labels.job }} is off, frozen or cut off, or autoetcd is stopped there.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdhostunreachable

      # The wait outlasts --replace-after.
      - alert: AutoetcdMemberDown
        expr: |
          max by (cluster, namespace, job, address) (
            autoetcd_member_healthy and on (cluster, namespace, job, instance) autoetcd_healthy_voters > 0
          ) == 0
          unless on (cluster, namespace, job, address) ALERTS{alertname=~"Autoetcd(Disk.+|CertificateExpired|HostUnreachable)", alertstate="firing"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A member has been out of service for 15 minutes.
          description: '{{ $labels.address }} of {{ $labels.job }} is not a ready voter.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdmemberdown

      - alert: AutoetcdNoRedundancy
        expr: |
          max by (cluster, namespace, job) (autoetcd_can_lose) == 0
          and on (cluster, namespace, job) (autoetcd_voters > 2 and autoetcd_healthy_voters > 0)
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: One more failure will stop the cluster.
          description: '{{ $labels.job }} has had no voter to spare for an hour.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdnoredundancy

      # autoetcd defragments above 90%, and lifts a NOSPACE alarm only below it.
      - alert: AutoetcdQuotaFull
        expr: |
          max by (cluster, namespace, job) (autoetcd_member_db_bytes / autoetcd_member_quota_bytes) > 0.9
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The cluster refuses writes, or is about to.
          description: 'A database of {{ $labels.job }} is at {{ $value | humanizePercentage }} of its quota.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdquotafull

      # autoetcd compacts from 70%, so what stays above that is not history.
      - alert: AutoetcdQuotaFilling
        expr: |
          max by (cluster, namespace, job) (autoetcd_member_db_in_use_bytes / autoetcd_member_quota_bytes) > 0.8
          unless on (cluster, namespace, job) ALERTS{alertname="AutoetcdQuotaFull", alertstate="firing"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Live data is filling the quota.
          description: '{{ $labels.job }} uses {{ $value | humanizePercentage }} of its quota in spite of compaction.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdquotafilling

      - alert: AutoetcdBackupProblem
        expr: max by (cluster, namespace, job) (autoetcd_backup_problem) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The backup cannot be relied on.
          description: 'The backup store of {{ $labels.job }} is unusable, shared or has lost history. Its status says which.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdbackupproblem

      # The least age counts: a spare with a store of its own never writes to it.
      - alert: AutoetcdBackupStale
        expr: |
          min by (cluster, namespace, job) (autoetcd_backup_age_seconds) > 300
          and on (cluster, namespace, job) autoetcd_healthy_voters > 0
          unless on (cluster, namespace, job) ALERTS{alertname="AutoetcdBackupProblem", alertstate="firing"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The backup has stopped.
          description: 'The newest backup of {{ $labels.job }} is {{ $value | humanizeDuration }} old.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdbackupstale

      - alert: AutoetcdCertificateLastDays
        expr: |
          min by (cluster, namespace, job) (autoetcd_certificate_expiry_timestamp_seconds{renews="false"}) - time() < 2 * 86400
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A certificate has expired, or will within two days.
          description: '{{ $labels.job }} has a certificate that you must replace now.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdcertificatelastdays

      - alert: AutoetcdCertificateExpiring
        expr: |
          min by (cluster, namespace, job) (autoetcd_certificate_expiry_timestamp_seconds{renews="false"}) - time() < 21 * 86400
          unless on (cluster, namespace, job) ALERTS{alertname="AutoetcdCertificateLastDays", alertstate="firing"}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A certificate expires within three weeks.
          description: '{{ $labels.job }} has a certificate that autoetcd cannot renew, with {{ $value | humanizeDuration }} left.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdcertificateexpiring

      - alert: AutoetcdActionFailing
        expr: |
          max by (cluster, namespace, job, instance) (avg_over_time(autoetcd_action_failing[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A repair or other step keeps failing.
          description: '{{ $labels.instance }} of {{ $labels.job }} cannot take its next step.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdactionfailing

      # Here and below, the match with our own metric leaves stock etcd to its own rules.
      - alert: AutoetcdSlowDisk
        expr: |
          histogram_quantile(0.99, sum by (cluster, namespace, job, instance, le) (rate(etcd_disk_wal_fsync_duration_seconds_bucket[5m]))) > 0.25
          and on (cluster, namespace, job, instance) autoetcd_voters
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A disk is too slow for etcd.
          description: 'On {{ $labels.instance }} of {{ $labels.job }}, one fsync in a hundred takes {{ $value | humanizeDuration }} or more.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdslowdisk

      # The wait outlasts a rolling restart.
      - alert: AutoetcdLeaderFlapping
        expr: |
          max by (cluster, namespace, job) (increase(etcd_server_leader_changes_seen_total[15m])) >= 3
          and on (cluster, namespace, job) autoetcd_voters
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The leader keeps changing.
          description: '{{ $labels.job }} has had {{ $value | printf "%.0f" }} leaders in 15 minutes.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdleaderflapping

      # Streams end with errors all the time, and other codes are mistakes of the client.
      - alert: AutoetcdRequestsFailing
        expr: |
          (
            sum by (cluster, namespace, job) (rate(grpc_server_handled_total{grpc_type="unary", grpc_code=~"Unavailable|DeadlineExceeded|ResourceExhausted|Internal|DataLoss"}[5m])) > 0.1
          )
          / sum by (cluster, namespace, job) (rate(grpc_server_handled_total{grpc_type="unary"}[5m])) > 0.05
          and on (cluster, namespace, job) autoetcd_healthy_voters > 0
          unless on (cluster, namespace, job) ALERTS{alertname="AutoetcdQuotaFull", alertstate="firing"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The cluster fails many requests.
          description: '{{ $labels.job }} fails {{ $value | humanizePercentage }} of its requests.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdrequestsfailing

      # The last two catch what no rule above explains.
      - alert: AutoetcdUnhealthy
        expr: |
          max by (cluster, namespace, job) (autoetcd_state{state!~"healthy|retired"}) == 1
          unless on (cluster, namespace, job) ALERTS{alertname=~"Autoetcd(NoQuorum|Conflict|MemberDown|Disk.+|CertificateExpired|HostUnreachable|QuotaFull|ActionFailing)", alertstate="firing"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A host has not been healthy for 30 minutes.
          description: 'A host of {{ $labels.job }} is stuck, and its status says why.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdunhealthy

      # Two voters always bring one warning, and are a choice.
      - alert: AutoetcdWarnings
        expr: |
          max by (cluster, namespace, job) (autoetcd_warnings - (autoetcd_voters == bool 2)) > 0
          unless on (cluster, namespace, job) ALERTS{alertname=~"Autoetcd(NoQuorum|MemberDown|Disk.+|HostUnreachable|OneWayLink|Quota.+|Backup.+|Certificate.+)", alertstate="firing"}
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: A warning has stood for two hours.
          description: 'The status of {{ $labels.job }} has a warning that will not go by itself.'
          runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdwarnings
