# The first two rules expect the scrape job to be named ringway, and RingwaySyncDown one named ringway-sync.
groups:
  - name: ringway
    rules:
      - alert: RingwayDown
        expr: up{job="ringway"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, or refuses the token that Prometheus sends."

      - alert: RingwayMissing
        expr: absent(up{job="ringway"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus finds no ringway to scrape.

      - alert: RingwayNotReady
        expr: ringway_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has not loaded its rings. Check that it can reach its database or servers."

      - alert: RingwayStale
        expr: ringway_staleness_seconds > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost touch with its store or servers, and may be answering from old rings."

      - alert: RingwayStoreErrors
        expr: rate(ringway_store_errors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps getting errors from the store. Check its log and the disk."

      # Replicas are scraped at different moments, so each is compared with the others' past.
      - alert: RingwayReplicaBehind
        expr: |
          ringway_ring_version < ignoring (instance, pod) group_left
            max without (instance, pod) (ringway_ring_version offset 2m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} serves an old version of ring {{ $labels.ring }}."

      # Longer than the default lease of 5 minutes, for which a follower that was killed stays listed.
      # One that is cut off drops out in the same way; only its own metrics show that, to RingwayStale.
      - alert: RingwayFollowersBehind
        expr: max without (instance, pod) (ringway_ring_followers_behind) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Ring {{ $labels.ring }} has {{ $value }} of its {{ $labels.kind }} followers on an old version."
          description: "`ringway followers {{ $labels.ring }}` names them."

      - alert: RingwayServerErrors
        expr: |
          sum without (method, route, status) (rate(ringway_http_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum without (method, route, status) (rate(ringway_http_requests_total{route=~"/v1/.*"}[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of API requests."

      - alert: RingwayShedding
        expr: sum without (method, route, status) (rate(ringway_http_requests_total{status="429"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns away writes or watches. See --max-queued-writes and --max-watchers."

      - alert: RingwaySlowLookups
        expr: |
          histogram_quantile(0.99, sum without (method, route) (
            rate(ringway_http_request_duration_seconds_bucket{method="GET", route=~".*/lookup(-list)?"}[5m])
          )) > 0.025
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over 25 ms for more than 1% of single lookups."

      - alert: RingwayMemoryBudget
        expr: ringway_memory_budget_used_ratio > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Rings take {{ $value | humanizePercentage }} of --memory-budget-mib on {{ $labels.instance }}."

      # A ring that is simply empty is left out: somebody is still setting it up.
      - alert: RingwayNoNodeUp
        expr: |
          max without (instance, pod, state) (ringway_ring_nodes{state="up"}) == 0
            and max without (instance, pod, state) (ringway_ring_nodes) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of ring {{ $labels.ring }} is up, so its lookups fail."

      - alert: RingwayNodesExpired
        expr: max without (instance, pod, state) (ringway_ring_nodes{state="expired"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Heartbeats have stopped from {{ $value }} of the nodes of ring {{ $labels.ring }}."

      # One replica that can expire a node is enough.
      - alert: RingwayExpiryHeldBack
        expr: min without (instance, pod) (ringway_expiry_held_back_nodes) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that have outlived their TTL still take keys: {{ $value }}."

      - alert: RingwayHandoffUnsettled
        expr: |
          max without (instance, pod) (ringway_handoff_waiting_followers) > 0
            and max without (instance, pod) (ringway_handoff_phase_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: "The handoff of ring {{ $labels.ring }} waits for followers. `ringway handoff status` names them."

      - alert: RingwayHandoffLeftOpen
        expr: max without (instance, pod) (ringway_handoff_phase_seconds) > 86400
        labels: {severity: warning}
        annotations:
          summary: "Ring {{ $labels.ring }} has been in {{ $labels.phase }} for over a day, and no node can join it."

      - alert: RingwayRingUnconfirmed
        expr: max without (instance, pod) (ringway_ring_unconfirmed) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Ring {{ $labels.ring }} was restored, and gives no holders until `ringway ring confirm`."

  - name: ringway-sync
    rules:
      - alert: RingwaySyncDown
        expr: up{job="ringway-sync"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down. Without another copy, its ring no longer follows the fleet."

      # One copy that works is enough.
      - alert: RingwaySyncStalled
        expr: max without (instance, pod) (ringway_sync_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Ring {{ $labels.ring }} is not following its fleet: the source or the server is in trouble."

      - alert: RingwaySyncHeldBack
        expr: ringway_sync_held_back_nodes > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost {{ $value }} nodes of ring {{ $labels.ring }}, too many to take out."

      - alert: RingwaySyncKeepsNodesOut
        expr: rate(ringway_sync_refusals_total[5m]) + rate(ringway_sync_flush_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot flush or register a node of ring {{ $labels.ring }}. See its log."
