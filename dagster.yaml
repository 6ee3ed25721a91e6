telemetry:
  enabled: false
nux:
  enabled: false
# A run uses every core, so runs wait in the queue for their turn.
concurrency:
  runs:
    max_concurrent_runs: 1
