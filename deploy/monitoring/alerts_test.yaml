# Run with: promtool test rules alerts_test.yaml
# Each check lists all that fires, so any other alert fails it. Job "a" is the
# cluster in trouble; the other jobs share its Prometheus. A sample is a minute.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: AutoetcdDown lasts while there are targets, and ends an hour after an uninstall
    interval: 1m
    input_series:
      - {series: 'up{job="a", instance="1"}', values: 1x9 0x90}
      - {series: 'autoetcd_voters{job="a", instance="1"}', values: 3x9 stale}
      - {series: 'autoetcd_voters{job="uninstalled", instance="1"}', values: 3x9 stale}
      - {series: 'autoetcd_voters{job="one-host-down", instance="1"}', values: 3x9 stale}
      - {series: 'autoetcd_voters{job="one-host-down", instance="2"}', values: 3x100}
      - {series: 'up{job="not-etcd", instance="1"}', values: 1x9 0x90}
    promql_expr_test:
      - {expr: &firing 'group without (alertstate, severity) (ALERTS{alertstate="firing"})', eval_time: 12m, exp_samples: []}
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="AutoetcdDown", job="a"}', value: 1}
          - {labels: '{alertname="AutoetcdDown", job="uninstalled"}', value: 1}
      - {expr: *firing, eval_time: 90m, exp_samples: [{labels: '{alertname="AutoetcdDown", job="a"}', value: 1}]}

  - name: AutoetcdNoQuorum fires alone, and not for a host that is cut off
    interval: 1m
    input_series:
      - {series: 'autoetcd_healthy_voters{job="a", instance="1"}', values: 0x70 3x5}
      - {series: 'autoetcd_voters{job="a", instance="1"}', values: 3x75}
      - {series: 'autoetcd_can_lose{job="a", instance="1"}', values: 0x70 1x5}
      - {series: 'autoetcd_state{job="a", instance="1", state="no-quorum"}', values: 1x70 0x5}
      - {series: 'autoetcd_member_healthy{job="a", instance="1", address="x"}', values: 0x70 1x5}
      - {series: 'autoetcd_backup_age_seconds{job="a", instance="1"}', values: 0+60x70 1x5}
      - {series: 'autoetcd_healthy_voters{job="cut", instance="1"}', values: 0x75}
      - {series: 'autoetcd_healthy_voters{job="cut", instance="2"}', values: 2x75}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 2m, exp_samples: &no-quorum [{labels: '{alertname="AutoetcdNoQuorum", job="a"}', value: 1}]}
      - {expr: *firing, eval_time: 70m, exp_samples: *no-quorum}
      - {expr: *firing, eval_time: 72m, exp_samples: []}

  - name: Clusters under one job are told apart by cluster or namespace
    interval: 1m
    input_series:
      - {series: 'autoetcd_healthy_voters{job="a", cluster="east", namespace="x"}', values: 0x5}
      - {series: 'autoetcd_healthy_voters{job="a", cluster="east", namespace="y"}', values: 3x5}
      - {series: 'autoetcd_healthy_voters{job="a", cluster="west", namespace="x"}', values: 3x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="AutoetcdNoQuorum", job="a", cluster="east", namespace="x"}', value: 1}]}

  - name: AutoetcdConflict fires once for all hosts
    interval: 1m
    input_series:
      - {series: 'autoetcd_state{job="a", instance="1", state="conflict"}', values: 1x40}
      - {series: 'autoetcd_state{job="a", instance="2", state="conflict"}', values: 1x40}
      - {series: 'autoetcd_state{job="b", instance="1", state="conflict"}', values: 0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 40m, exp_samples: [{labels: '{alertname="AutoetcdConflict", job="a"}', value: 1}]}

  - name: AutoetcdFoundedAgain fires for an hour, even after a long outage, and not for a first founding or a recovery
    interval: 1m
    input_series:
      - {series: 'autoetcd_cluster_info{job="a", lineage="old"}', values: 1x9 stale}
      - {series: 'autoetcd_cluster_info{job="a", lineage="new"}', values: _x100 1x70}
      - {series: 'autoetcd_cluster_info{job="first"}', values: 1x99 stale}
      - {series: 'autoetcd_cluster_info{job="first", lineage="only"}', values: _x100 1x70}
      - {series: 'autoetcd_cluster_info{job="recovered", lineage="same", cluster_id="1"}', values: 1x99 stale}
      - {series: 'autoetcd_cluster_info{job="recovered", lineage="same", cluster_id="2"}', values: _x100 1x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 101m, exp_samples: [{labels: '{alertname="AutoetcdFoundedAgain", job="a"}', value: 1}]}
      - {expr: *firing, eval_time: 162m, exp_samples: []}

  - name: AutoetcdRecovered fires for an hour, even on new hosts, and not for a founding or a wiped host
    interval: 1m
    input_series:
      - {series: 'autoetcd_generation{job="a", instance="old"}', values: 1x59 stale}
      - {series: 'autoetcd_generation{job="a", instance="new"}', values: _x70 2x70}
      - {series: 'autoetcd_generation{job="first", instance="1"}', values: 0x69 1x70}
      - {series: 'autoetcd_generation{job="wiped", instance="1"}', values: 4x5 0x63 4x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 71m, exp_samples: [{labels: '{alertname="AutoetcdRecovered", job="a"}', value: 1}]}
      - {expr: *firing, eval_time: 132m, exp_samples: []}

  - name: AutoetcdMemberDown names the member that the quorum misses, and lets a reboot pass
    interval: 1m
    input_series:
      - {series: 'autoetcd_healthy_voters{job="a", instance="1"}', values: 2x40}
      - {series: 'autoetcd_state{job="a", instance="1", state="degraded"}', values: 1x40}
      - {series: 'autoetcd_member_healthy{job="a", instance="1", address="x"}', values: 1x40}
      - {series: 'autoetcd_member_healthy{job="a", instance="1", address="z"}', values: 0x40}
      - {series: 'autoetcd_healthy_voters{job="a", instance="3"}', values: 0x40}
      - {series: 'autoetcd_member_healthy{job="a", instance="3", address="x"}', values: 0x40}
      - {series: 'autoetcd_member_healthy{job="a", instance="3", address="removed-since"}', values: 0x40}
      - {series: 'autoetcd_healthy_voters{job="reboot", instance="1"}', values: 2x12 3x27}
      - {series: 'autoetcd_member_healthy{job="reboot", instance="1", address="z"}', values: 0x12 1x27}
    promql_expr_test:
      - {expr: *firing, eval_time: 12m, exp_samples: []}
      - {expr: *firing, eval_time: 40m, exp_samples: [{labels: '{alertname="AutoetcdMemberDown", job="a", address="z"}', value: 1}]}
    alert_rule_test:
      - alertname: AutoetcdMemberDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, address: z}
            exp_annotations:
              summary: A member has been out of service for 15 minutes.
              description: z of a is not a ready voter.
              runbook_url: https://github.com/autoetcd/autoetcd/blob/main/docs/monitoring.md#autoetcdmemberdown

  - name: Each cause has its own alert, which takes the place of AutoetcdMemberDown
    interval: 1m
    input_series:
      - {series: 'autoetcd_healthy_voters{job="a", instance="1"}', values: 4x40}
      - {series: 'autoetcd_member_healthy{job="a", instance="1", address="s"}', values: 0x40}
      - {series: 'autoetcd_member_problem{job="a", instance="1", address="s", cause="disk-stalled"}', values: 1x40}
      - {series: 'autoetcd_member_problem{job="a", instance="1", address="s", cause="disk-full"}', values: 0x40}
      - {series: 'autoetcd_member_problem{job="a", instance="1", address="f", cause="disk-full"}', values: 1x40}
      - {series: 'autoetcd_member_problem{job="a", instance="1", address="e", cause="certificate-expired"}', values: 1x40}
      - {series: 'autoetcd_member_problem{job="a", instance="1", address="w", cause="one-way-link"}', values: 1x40}
      - {series: 'autoetcd_member_problem{job="a", instance="1", address="u", cause="unreachable"}', values: 1x40}
      - {series: 'autoetcd_member_problem{job="a", instance="1", address="rebooted", cause="unreachable"}', values: 1x3 0x36}
      - {series: 'autoetcd_healthy_voters{job="a", instance="cut-off"}', values: 0x40}
      - {series: 'autoetcd_member_problem{job="a", instance="cut-off", address="x", cause="unreachable"}', values: 1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 0m, exp_samples: []}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="AutoetcdDiskStalled", job="a", address="s"}', value: 1}
          - {labels: '{alertname="AutoetcdDiskFull", job="a", address="f"}', value: 1}
          - {labels: '{alertname="AutoetcdCertificateExpired", job="a", address="e"}', value: 1}
          - {labels: '{alertname="AutoetcdOneWayLink", job="a", address="w"}', value: 1}
          - {labels: '{alertname="AutoetcdHostUnreachable", job="a", address="u"}', value: 1}

  - name: AutoetcdNoRedundancy spares clusters that never had any, and those with some left
    interval: 1m
    input_series:
      - {series: 'autoetcd_voters{job="a"}', values: 3x60}
      - {series: 'autoetcd_healthy_voters{job="a"}', values: 2x60}
      - {series: 'autoetcd_can_lose{job="a"}', values: 0x60}
      - {series: 'autoetcd_voters{job="pair"}', values: 2x60}
      - {series: 'autoetcd_healthy_voters{job="pair"}', values: 2x60}
      - {series: 'autoetcd_can_lose{job="pair"}', values: 0x60}
      - {series: 'autoetcd_voters{job="five"}', values: 5x60}
      - {series: 'autoetcd_healthy_voters{job="five"}', values: 4x60}
      - {series: 'autoetcd_can_lose{job="five"}', values: 1x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m, exp_samples: []}
      - {expr: *firing, eval_time: 60m, exp_samples: [{labels: '{alertname="AutoetcdNoRedundancy", job="a"}', value: 1}]}

  - name: AutoetcdQuotaFull fires alone, and lets a defrag do its work
    interval: 1m
    input_series:
      - {series: 'autoetcd_member_quota_bytes{job="a", address="x"}', values: 100x40}
      - {series: 'autoetcd_member_db_bytes{job="a", address="x"}', values: 99x40}
      - {series: 'autoetcd_member_db_in_use_bytes{job="a", address="x"}', values: 98x40}
      - {series: 'autoetcd_state{job="a", state="degraded"}', values: 1x40}
      - {series: 'autoetcd_healthy_voters{job="a"}', values: 3x40}
      - {series: 'grpc_server_handled_total{job="a", grpc_type="unary", grpc_code="ResourceExhausted"}', values: 0+600x40}
      - {series: 'autoetcd_member_quota_bytes{job="defrag", address="x"}', values: 100x40}
      - {series: 'autoetcd_member_db_bytes{job="defrag", address="x"}', values: 95x8 40x31}
    promql_expr_test:
      - {expr: *firing, eval_time: 8m, exp_samples: []}
      - {expr: *firing, eval_time: 40m, exp_samples: [{labels: '{alertname="AutoetcdQuotaFull", job="a"}', value: 1}]}

  - name: AutoetcdQuotaFilling lets compaction do its work
    interval: 1m
    input_series:
      - {series: 'autoetcd_member_quota_bytes{job="a", address="x"}', values: 100x30}
      - {series: 'autoetcd_member_db_in_use_bytes{job="a", address="x"}', values: 82x30}
      - {series: 'autoetcd_member_quota_bytes{job="history", address="x"}', values: 100x30}
      - {series: 'autoetcd_member_db_in_use_bytes{job="history", address="x"}', values: 82x10 45+2x19}
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: []}
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="AutoetcdQuotaFilling", job="a"}', value: 1}]}

  - name: AutoetcdBackupProblem needs only one host to see it, fires alone, and lets one failed write pass
    interval: 1m
    input_series:
      - {series: 'autoetcd_healthy_voters{job="a", instance="1"}', values: 3x20}
      - {series: 'autoetcd_backup_age_seconds{job="a", instance="1"}', values: 0+60x15 1x4}
      - {series: 'autoetcd_backup_problem{job="a", instance="1"}', values: 0 1x14 0x4}
      - {series: 'autoetcd_backup_problem{job="a", instance="2"}', values: 0x20}
      - {series: 'autoetcd_backup_problem{job="brief", instance="1"}', values: 0 1 0x18}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 2m, exp_samples: &backup-problem [{labels: '{alertname="AutoetcdBackupProblem", job="a"}', value: 1}]}
      - {expr: *firing, eval_time: 15m, exp_samples: *backup-problem}
      - {expr: *firing, eval_time: 17m, exp_samples: []}

  - name: AutoetcdBackupStale needs every store to be behind
    interval: 1m
    input_series:
      - {series: 'autoetcd_healthy_voters{job="a", instance="1"}', values: 3x15}
      - {series: 'autoetcd_backup_age_seconds{job="a", instance="1"}', values: 0+60x15}
      - {series: 'autoetcd_healthy_voters{job="b", instance="1"}', values: 3x15}
      - {series: 'autoetcd_backup_age_seconds{job="b", instance="1"}', values: 1x15}
      - {series: 'autoetcd_backup_age_seconds{job="b", instance="spare"}', values: 0+60x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="AutoetcdBackupStale", job="a"}', value: 1}]}

  - name: AutoetcdCertificateExpiring leaves alone those that renew, and those with a month left
    interval: 1m
    input_series:
      - {series: 'autoetcd_certificate_expiry_timestamp_seconds{job="a", renews="false"}', values: 1728000x60}
      - {series: 'autoetcd_certificate_expiry_timestamp_seconds{job="b", renews="false"}', values: 2592000x60}
      - {series: 'autoetcd_certificate_expiry_timestamp_seconds{job="b", renews="true"}', values: 86400x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m, exp_samples: []}
      - {expr: *firing, eval_time: 60m, exp_samples: [{labels: '{alertname="AutoetcdCertificateExpiring", job="a"}', value: 1}]}

  - name: AutoetcdCertificateLastDays fires alone, until the certificate is replaced
    interval: 1m
    input_series:
      - {series: 'autoetcd_certificate_expiry_timestamp_seconds{job="a", renews="false"}', values: 86400x70 31536000x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 70m, exp_samples: [{labels: '{alertname="AutoetcdCertificateLastDays", job="a"}', value: 1}]}
      - {expr: *firing, eval_time: 72m, exp_samples: []}

  - name: AutoetcdActionFailing outlasts a pause between tries, and lets a short failure pass
    interval: 1m
    input_series:
      - {series: 'autoetcd_action_failing{job="a", instance="1"}', values: 1x5 0 1x10}
      - {series: 'autoetcd_action_failing{job="a", instance="2"}', values: 1x4 0x12}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="AutoetcdActionFailing", job="a", instance="1"}', value: 1}]}

  - name: AutoetcdSlowDisk names the host, and leaves stock etcd alone
    interval: 1m
    input_series:
      - {series: 'autoetcd_voters{job="a", instance="slow"}', values: 3x20}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="a", instance="slow", le="0.512"}', values: 0+900x20}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="a", instance="slow", le="+Inf"}', values: 0+1000x20}
      - {series: 'autoetcd_voters{job="a", instance="fast"}', values: 3x20}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="a", instance="fast", le="0.008"}', values: 0+995x20}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="a", instance="fast", le="0.512"}', values: 0+999x20}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="a", instance="fast", le="+Inf"}', values: 0+1000x20}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="stock", instance="slow", le="0.512"}', values: 0+900x20}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="stock", instance="slow", le="+Inf"}', values: 0+1000x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="AutoetcdSlowDisk", job="a", instance="slow"}', value: 1}]}

  - name: AutoetcdLeaderFlapping lets a rolling restart pass, and leaves stock etcd alone
    interval: 1m
    input_series:
      - {series: 'autoetcd_voters{job="a"}', values: 3x40}
      - {series: 'etcd_server_leader_changes_seen_total{job="a"}', values: 1+1x40}
      - {series: 'autoetcd_voters{job="upgrade"}', values: 5x40}
      - {series: 'etcd_server_leader_changes_seen_total{job="upgrade"}', values: 1 2 2 3 3 1 1 2 2 3x31}
      - {series: 'etcd_server_leader_changes_seen_total{job="stock"}', values: 1+1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 40m, exp_samples: [{labels: '{alertname="AutoetcdLeaderFlapping", job="a"}', value: 1}]}

  - name: AutoetcdRequestsFailing counts neither streams, clients' mistakes nor a trickle
    interval: 1m
    input_series:
      - {series: 'autoetcd_healthy_voters{job="a"}', values: 3x15}
      - {series: 'grpc_server_handled_total{job="a", grpc_type="unary", grpc_code="OK"}', values: 0+900x15}
      - {series: 'grpc_server_handled_total{job="a", grpc_type="unary", grpc_code="Unavailable"}', values: 0+100x15}
      - {series: 'autoetcd_healthy_voters{job="b"}', values: 3x15}
      - {series: 'grpc_server_handled_total{job="b", grpc_type="unary", grpc_code="PermissionDenied"}', values: 0+900x15}
      - {series: 'grpc_server_handled_total{job="b", grpc_type="unary", grpc_code="Unavailable"}', values: 0+20x15}
      - {series: 'grpc_server_handled_total{job="b", grpc_type="bidi_stream", grpc_code="Unavailable"}', values: 0+900x15}
      - {series: 'autoetcd_healthy_voters{job="idle"}', values: 3x15}
      - {series: 'grpc_server_handled_total{job="idle", grpc_type="unary", grpc_code="Unavailable"}', values: 0+1x15}
      - {series: 'grpc_server_handled_total{job="stock", grpc_type="unary", grpc_code="Unavailable"}', values: 0+100x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="AutoetcdRequestsFailing", job="a"}', value: 1}]}

  - name: AutoetcdUnhealthy follows a host from state to state, and not into retirement
    interval: 1m
    input_series:
      - {series: 'autoetcd_state{job="a", state="waiting"}', values: 1x14 0x15}
      - {series: 'autoetcd_state{job="a", state="joining"}', values: 0x14 1x15}
      - {series: 'autoetcd_state{job="b", instance="1", state="healthy"}', values: 1x30}
      - {series: 'autoetcd_state{job="b", instance="2", state="retired"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: []}
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="AutoetcdUnhealthy", job="a"}', value: 1}]}

  - name: AutoetcdWarnings lets pass two voters, a warning of an hour, and one that has its own alert
    interval: 1m
    input_series:
      - {series: 'autoetcd_voters{job="a"}', values: 3x120}
      - {series: 'autoetcd_warnings{job="a"}', values: 1x120}
      - {series: 'autoetcd_voters{job="pair"}', values: 2x120}
      - {series: 'autoetcd_warnings{job="pair"}', values: 1x120}
      - {series: 'autoetcd_voters{job="gap"}', values: 3x120}
      - {series: 'autoetcd_warnings{job="gap"}', values: 1x60 0x59}
      - {series: 'autoetcd_voters{job="old-ca"}', values: 3x120}
      - {series: 'autoetcd_warnings{job="old-ca"}', values: 1x120}
      - {series: 'autoetcd_certificate_expiry_timestamp_seconds{job="old-ca", renews="false"}', values: 864000x120}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m, exp_samples: []}
      - expr: *firing
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AutoetcdWarnings", job="a"}', value: 1}
          - {labels: '{alertname="AutoetcdCertificateExpiring", job="old-ca"}', value: 1}
