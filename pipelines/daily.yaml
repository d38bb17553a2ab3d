# yaml-language-server: $schema=../docs/job.schema.json
#
# A job for a scheduler. Each run reads one day's rows, and fits on every day so far without reading them again.
#   beam-features run pipelines/daily.yaml --set day=2026-01-01 --json
#
# The two days of sample visits are made up.

input:
  path: data/visits/{day}.csv
  max_bad_rows: 0.01  # A share. Past it the run fails, and commits nothing.

specs:
  features:
    - {column: seconds, transformer: StandardScaler}
    - {columns: [page, country], transformer: Vocabulary, oov_buckets: 1}
  label:
    - {column: bought, transformer: Passthrough, dtype: int64, name: label, required: true}

fit:
  summaries: ../out/daily/summaries  # Vocabularies only append, so trained embeddings stay valid.
  period: "{day}"  # A day that runs again replaces its first try.
  max_drift: 0.2  # A day whose raw columns have moved further than this is stopped, and does not count.

output:
  path: ../out/daily/{day}
  splits: {train: 0.8, test: 0.2}
  split_by: [visitor]  # A visitor is in the same split every day.
  shuffle: 1
  statistics: true
  if_exists: skip
