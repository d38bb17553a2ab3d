input: {path: rows.csv, max_bad_rows: 1}
specs:
  features:
    - {column: size, transformer: StandardScaler}
    - {column: colour, transformer: OneHotEncoder}
    - {cross: [size, colour]}
  label:
    - {column: colour, transformer: Vocabulary, name: label}
fit: {summaries: version-1/summaries, period: first}
output:
  path: version-1/gzip
  splits: {train: 2026-02-01, test: rest}
  split_by: day
  statistics: true
