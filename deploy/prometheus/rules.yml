groups:
  - name: pbv
    rules:
      # A partition's series move to its new owner, and two workers may export them during a handover.
      # These rules give each partition one series that outlives its owners.
      - record: job_partition:pbv_lag_records:max
        expr: max by (job, partition) (pbv_lag_records >= 0)
      - record: job_partition:pbv_lost_offsets:max
        expr: max by (job, partition) (pbv_lost_offsets_total)
      # Every worker describes the whole PBV, but one that is still restoring has only a part of it.
      - record: job:pbv_exact_history_seconds:max
        expr: max by (job) (pbv_exact_history_seconds and pbv_last_checkpoint_timestamp_seconds > 0)

      - alert: PbvWorkerDown
        expr: up{job=~"pbv.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.instance }} does not answer."
          action: >-
            Read its last log line, which names the cause. If it was killed for memory, raise its limit or
            lower --query-memory. The other workers take over its partitions.

      - alert: PbvNothingIngested
        expr: |
          (count by (job) (up{job=~"pbv.*"}) unless on (job) pbv_lag_records)
          or absent(up{job=~"pbv.*"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No worker owns a partition.
          action: >-
            Start a worker before the input's retention runs out. If one is running, /readyz says what it
            waits for.

      - alert: PbvKafkaUnreachable
        expr: pbv_kafka_reachable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Worker {{ $labels.instance }} cannot find where the input ends."
          action: >-
            Check the brokers, the network, and that each partition of the input has a leader. The worker
            goes on by itself, so don't restart it.

      - alert: PbvOpenTransaction
        # A transactional producer nearly always has one open, but then ingest still moves.
        expr: |
          max by (job, partition) (pbv_uncommitted_records) > 0
          and max by (job, partition) (changes(pbv_transactions_total[2m])) == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} records of partition {{ $labels.partition }} wait behind a transaction."
          action: >-
            Answers lack these records until the transaction ends. Find its producer with
            kafka-transactions.sh, and end or abort it.

      - alert: PbvTooFewReplicas
        expr: max by (job, topic) (pbv_missing_replicas) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }} has fewer replicas than the input."
          action: >-
            Add replicas with kafka-reassign-partitions.sh. The checkpoint topic is the only stored copy of
            history that the input no longer has.

      - alert: PbvLagGrowing
        expr: |
          last_over_time(job_partition:pbv_lag_records:max[2m]) > 10000
          and deriv(job_partition:pbv_lag_records:max[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Partition {{ $labels.partition }} is {{ $value | humanize }} records behind, and falling back."
          action: >-
            Add workers, up to one for each partition, or give them more CPU. If searches take the CPU,
            lower --threads or --max-queries.

      - alert: PbvCheckpointsStale
        # The timestamp is 0 until a worker starts ingesting.
        expr: time() - (pbv_last_checkpoint_timestamp_seconds > 0) > 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Worker {{ $labels.instance }} has stored no checkpoint for {{ $value | humanizeDuration }}."
          action: >-
            Check that the checkpoint topic has its leaders and enough in-sync replicas, and that no quota
            throttles the worker. Nothing is lost while the input still holds the records.

      - alert: PbvDeadLetters
        # The second half sees records that a new worker rejected before its first scrape.
        # Tombstones are left out, since change-data topics have one after every delete.
        expr: |
          sum by (job, reason) (
            increase(pbv_dead_letters_total{reason!="tombstone"}[15m]) > 0
            or (
              pbv_dead_letters_total{reason!="tombstone"} > 0
              unless last_over_time(pbv_dead_letters_total[1h] offset 15m)
            )
          )
        labels: {severity: warning}
        annotations:
          summary: "Records are being rejected as {{ $labels.reason }}."
          action: >-
            Read the header __connect.errors.exception.message in the dead-letter topic. Fix the producer or
            the --items-field path, and send the records again.

      - alert: PbvOffsetsLost
        # The count is restored from the checkpoint, so a loss while no worker ran shows as a series that
        # starts above zero. increase() would miss that. With no earlier value, the whole count is news.
        expr: |
          (
            last_over_time(job_partition:pbv_lost_offsets:max[1h])
            - last_over_time(job_partition:pbv_lost_offsets:max[7d] offset 1h)
            or last_over_time(job_partition:pbv_lost_offsets:max[1h])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanize }} offsets of partition {{ $labels.partition }} expired unread."
          action: >-
            Raise the input's retention above your longest outage. The records cannot be read again, and
            answers that span the gap are not exact.

      - alert: PbvRequestsSlow
        expr: histogram_quantile(0.95, sum by (job, type, le) (rate(pbv_request_duration_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One {{ $labels.type }} request in 20 takes over {{ $value | humanizeDuration }}."
          action: >-
            If mining is as slow, ask with a higher min_support, a limit or a shorter interval, or raise
            --threads. If not, requests wait for ingest or for each other, so add workers.

      - alert: PbvExactHistoryShrinking
        # Each compression takes a step off the exact history, so peaks are compared.
        expr: |
          max_over_time(job:pbv_exact_history_seconds:max[1h])
          < 0.5 * max_over_time(job:pbv_exact_history_seconds:max[1d])
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Answers are exact for the last {{ $value | humanizeDuration }}, under half of the day's best."
          action: >-
            Expect this when the budget first fills, and after a burst. If you need exact answers further
            back, raise --memory, which helps from then on, or ask with accuracy exact.

      - alert: PbvWatchHasResults
        # The series moves between workers, and the alert lasts through the move.
        expr: max by (job, watch) (last_over_time(pbv_watch_results{watch=~"alert.*"}[1m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The watch {{ $labels.watch }} reports {{ $value }} patterns."
          action: >-
            Its last update names the patterns. Read the updates topic, as pbv watch tail does.

      - alert: PbvWatchFailing
        expr: max by (job, watch) (pbv_watch_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The question of the watch {{ $labels.watch }} fails."
          action: >-
            Its last update has the error. Correct the question, and add the watch again under the same name.
