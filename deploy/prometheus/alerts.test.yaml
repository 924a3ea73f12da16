# promtool test rules alerts.test.yaml
# In each case, instance or ring `a` must raise the alert and the others must not.
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="ringway", instance="a"}', values: 0x10}
      - {series: 'up{job="ringway", instance="restarted"}', values: 1x8 0 0}
      - {series: 'up{job="other", instance="c"}', values: 0x10}
    alert_rule_test:
      - alertname: RingwayDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: ringway, instance: a}
            exp_annotations: {summary: "a is down, or refuses the token that Prometheus sends."}
      - {alertname: RingwayMissing, eval_time: 10m}
      - alertname: RingwayMissing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, job: ringway}
            exp_annotations: {summary: Prometheus finds no ringway to scrape.}

  - interval: 1m
    input_series:
      - {series: 'ringway_ready{instance="a"}', values: 0x20}
      - {series: 'ringway_ready{instance="draining"}', values: 1x19 0}
      - {series: 'ringway_staleness_seconds{instance="a"}', values: 0+60x20}
      - {series: 'ringway_staleness_seconds{instance="b"}', values: 0.5x20}
      - {series: 'ringway_store_errors_total{instance="a"}', values: 0+1x20}
      - {series: 'ringway_store_errors_total{instance="once"}', values: 0x16 9x3}
      - {series: 'ringway_memory_budget_used_ratio{instance="a"}', values: 0.95x20}
      - {series: 'ringway_memory_budget_used_ratio{instance="b"}', values: 0.85x20}
    alert_rule_test:
      - alertname: RingwayNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a has not loaded its rings. Check that it can reach its database or servers.}
      - alertname: RingwayStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a has lost touch with its store or servers, and may be answering from old rings."}
      - alertname: RingwayStoreErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a keeps getting errors from the store. Check its log and the disk.}
      - alertname: RingwayMemoryBudget
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: Rings take 95% of --memory-budget-mib on a.}

  - interval: 1m
    input_series:
      - {series: 'ringway_ring_version{instance="a", ring="r"}', values: 7x20}
      - {series: 'ringway_ring_version{instance="b", ring="r"}', values: 7+10x20}
      - {series: 'ringway_ring_version{instance="scraped-earlier", ring="r"}', values: 2+10x20}
      - {series: 'ringway_ring_version{instance="b", ring="restored"}', values: 90x16 5x3}
    alert_rule_test:
      - alertname: RingwayReplicaBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, ring: r}
            exp_annotations: {summary: a serves an old version of ring r.}

  - interval: 1m
    input_series:
      - {series: 'ringway_ring_followers_behind{instance="x", ring="a", kind="sidecar"}', values: 2x20}
      - {series: 'ringway_ring_followers_behind{instance="y", ring="a", kind="sidecar"}', values: 2x20}
      - {series: 'ringway_ring_followers_behind{instance="x", ring="a", kind="library"}', values: 0x20}
      - {series: 'ringway_ring_followers_behind{instance="x", ring="busy", kind="sidecar"}', values: 9x13 0 9x5}
      - {series: 'ringway_ring_followers_behind{instance="x", ring="just-killed", kind="sidecar"}', values: 0x14 1x5}
    alert_rule_test:
      - alertname: RingwayFollowersBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, ring: a, kind: sidecar}
            exp_annotations:
              summary: Ring a has 2 of its sidecar followers on an old version.
              description: "`ringway followers a` names them."

  - interval: 1m
    input_series:
      - {series: 'ringway_http_requests_total{instance="a", route="/v1/rings", status="200"}', values: 0+90x20}
      - {series: 'ringway_http_requests_total{instance="a", route="/v1/rings", status="429"}', values: 0+5x20}
      - {series: 'ringway_http_requests_total{instance="a", route="/v1/rings", status="503"}', values: 0+5x20}
      - {series: 'ringway_http_requests_total{instance="b", route="/v1/rings", status="404"}', values: 0+999x20}
      - {series: 'ringway_http_requests_total{instance="b", route="/v1/rings", status="503"}', values: 0+1x20}
      - {series: 'ringway_http_requests_total{instance="b", route="/readyz", status="503"}', values: 0+99x20}
    alert_rule_test:
      - alertname: RingwayServerErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a fails 5% of API requests.}
      - alertname: RingwayShedding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a turns away writes or watches. See --max-queued-writes and --max-watchers.}

  - interval: 1m
    input_series:
      - series: 'ringway_http_request_duration_seconds_bucket{instance="a", method="GET", route="/v1/rings/{ring}/lookup", le="0.025"}'
        values: 0+95x20
      - series: 'ringway_http_request_duration_seconds_bucket{instance="a", method="GET", route="/v1/rings/{ring}/lookup", le="0.1"}'
        values: 0+100x20
      - series: 'ringway_http_request_duration_seconds_bucket{instance="a", method="GET", route="/v1/rings/{ring}/lookup", le="+Inf"}'
        values: 0+100x20
      - series: 'ringway_http_request_duration_seconds_bucket{instance="batches", method="POST", route="/v1/rings/{ring}/lookup", le="0.1"}'
        values: 0x20
      - series: 'ringway_http_request_duration_seconds_bucket{instance="batches", method="POST", route="/v1/rings/{ring}/lookup", le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - alertname: RingwaySlowLookups
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a takes over 25 ms for more than 1% of single lookups.}

  - interval: 1m
    input_series:
      - {series: 'ringway_ring_nodes{instance="x", ring="a", state="up"}', values: 0x20}
      - {series: 'ringway_ring_nodes{instance="x", ring="a", state="expired"}', values: 2x20}
      - {series: 'ringway_ring_nodes{instance="y", ring="a", state="up"}', values: 0x20}
      - {series: 'ringway_ring_nodes{instance="y", ring="a", state="expired"}', values: 2x20}
      - {series: 'ringway_ring_nodes{instance="x", ring="empty", state="up"}', values: 0x20}
      - {series: 'ringway_ring_nodes{instance="x", ring="empty", state="expired"}', values: 0x20}
      - {series: 'ringway_ring_nodes{instance="x", ring="maintained", state="up"}', values: 1x20}
      - {series: 'ringway_ring_nodes{instance="x", ring="maintained", state="down"}', values: 3x20}
    alert_rule_test:
      - alertname: RingwayNoNodeUp
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, ring: a}
            exp_annotations: {summary: "No node of ring a is up, so its lookups fail."}
      - alertname: RingwayNodesExpired
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, ring: a}
            exp_annotations: {summary: Heartbeats have stopped from 2 of the nodes of ring a.}

  - interval: 1m
    input_series:
      - {series: 'ringway_expiry_held_back_nodes{job="stuck", instance="x"}', values: 2x20}
      - {series: 'ringway_expiry_held_back_nodes{job="stuck", instance="y"}', values: 3x20}
      - {series: 'ringway_expiry_held_back_nodes{job="brief", instance="x"}', values: 0x17 1 1 1}
    alert_rule_test:
      - alertname: RingwayExpiryHeldBack
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: stuck}
            exp_annotations: {summary: "Nodes that have outlived their TTL still take keys: 2."}

  - interval: 1m
    input_series:
      - {series: 'up{job="ringway-sync", instance="a"}', values: 0x20}
      - {series: 'up{job="ringway-sync", instance="restarted"}', values: 1x18 0 0}
      - {series: 'ringway_sync_ready{instance="x", ring="a"}', values: 0x20}
      - {series: 'ringway_sync_ready{instance="y", ring="a"}', values: 0x20}
      - {series: 'ringway_sync_ready{instance="x", ring="one-copy-works"}', values: 0x20}
      - {series: 'ringway_sync_ready{instance="y", ring="one-copy-works"}', values: 1x20}
      - {series: 'ringway_sync_held_back_nodes{instance="x", ring="a"}', values: 4x20}
      - {series: 'ringway_sync_held_back_nodes{instance="x", ring="brief"}', values: 0x19 4}
      - {series: 'ringway_sync_refusals_total{instance="x", ring="a"}', values: 0+2x20}
      - {series: 'ringway_sync_flush_failures_total{instance="x", ring="a"}', values: 0x20}
      - {series: 'ringway_sync_refusals_total{instance="y", ring="a"}', values: 0x20}
      - {series: 'ringway_sync_flush_failures_total{instance="y", ring="a"}', values: 0+2x20}
      - {series: 'ringway_sync_refusals_total{instance="x", ring="once"}', values: 0x16 1x3}
      - {series: 'ringway_sync_flush_failures_total{instance="x", ring="once"}', values: 0x20}
    alert_rule_test:
      - alertname: RingwaySyncDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: ringway-sync, instance: a}
            exp_annotations: {summary: "a is down. Without another copy, its ring no longer follows the fleet."}
      - alertname: RingwaySyncStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, ring: a}
            exp_annotations: {summary: "Ring a is not following its fleet: the source or the server is in trouble."}
      - alertname: RingwaySyncHeldBack
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: x, ring: a}
            exp_annotations: {summary: "x has lost 4 nodes of ring a, too many to take out."}
      - alertname: RingwaySyncKeepsNodesOut
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: x, ring: a}
            exp_annotations: {summary: x cannot flush or register a node of ring a. See its log.}
          - exp_labels: {severity: warning, instance: "y", ring: a}
            exp_annotations: {summary: y cannot flush or register a node of ring a. See its log.}

  - interval: 1m
    input_series:
      - {series: 'ringway_handoff_phase_seconds{instance="x", ring="a", phase="copying"}', values: 86000+60x20}
      - {series: 'ringway_handoff_waiting_followers{instance="x", ring="a", phase="copying"}', values: 1x20}
      - {series: 'ringway_handoff_phase_seconds{instance="x", ring="new", phase="copying"}', values: 0+1x20}
      - {series: 'ringway_handoff_waiting_followers{instance="x", ring="new", phase="copying"}', values: 1x20}
      - {series: 'ringway_handoff_phase_seconds{instance="x", ring="settled", phase="copying"}', values: 0+60x20}
      - {series: 'ringway_handoff_waiting_followers{instance="x", ring="settled", phase="copying"}', values: 0x20}
    alert_rule_test:
      - alertname: RingwayHandoffUnsettled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, ring: a, phase: copying}
            exp_annotations: {summary: "The handoff of ring a waits for followers. `ringway handoff status` names them."}
      - alertname: RingwayHandoffLeftOpen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, ring: a, phase: copying}
            exp_annotations: {summary: "Ring a has been in copying for over a day, and no node can join it."}

  - interval: 1m
    input_series:
      - {series: 'ringway_ring_unconfirmed{instance="x", ring="a"}', values: 1x20}
      - {series: 'ringway_ring_unconfirmed{instance="x", ring="confirmed"}', values: 1 0x20}
    alert_rule_test:
      - alertname: RingwayRingUnconfirmed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, ring: a}
            exp_annotations: {summary: "Ring a was restored, and gives no holders until `ringway ring confirm`."}
