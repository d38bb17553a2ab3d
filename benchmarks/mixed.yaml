# The mixed workload, on the file that make_mixed.py writes. peer_tft_mixed.py is the same job.
specs:
  features:
    - {columns: [n1, n2, n3, n4], transformer: QuantileBucket, num_buckets: 20}
    - {columns: [k1, k2, k3], transformer: OneHotEncoder}
    - {columns: [h1, h2, h3], transformer: HashBucket, num_buckets: 100000}
    - {column: tags, transformer: Vocabulary}
    - column: text
      steps: [Tokenize, {transformer: Vocabulary, top_k: 20000}]
  label:
    - {column: label, transformer: Passthrough, dtype: int64, required: true}

output:
  layout: vector
