# Workload W: z-score 13 counts, give each of 26 categories its id by frequency, keep the label.
#   beam-features run benchmarks/clicks.yaml --input clicks.csv --output out/clicks

specs:
  features:
    - columns: [i1, i2, i3, i4, i5, i6, i7, i8, i9, i10, i11, i12, i13]
      transformer: StandardScaler
    - columns: [c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13,
                c14, c15, c16, c17, c18, c19, c20, c21, c22, c23, c24, c25, c26]
      transformer: Vocabulary
  label:
    - {column: label, transformer: Passthrough, dtype: int64, required: true}

output:
  compression: gzip
