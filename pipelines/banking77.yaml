# yaml-language-server: $schema=../docs/job.schema.json
#
# Text: short banking questions to id sequences and to TF-IDF. `train_banking77.py` runs this job and trains on it.
#   beam-features run pipelines/banking77.yaml --input train.csv
#
# Data: BANKING77 (CC BY 4.0) by PolyAI; Casanueva, Temcinas, Gerz, Henderson and Vulic, 2020, arXiv:2003.04807.
# It is not included: get it from github.com/PolyAI-LDN/task-specific-datasets.

input:
  path: data/banking77/train.csv

specs:
  features:
    - column: text
      name: ids
      steps:
        - {transformer: Tokenize}
        - {transformer: Vocabulary, reserved: [<pad>], oov_buckets: 1}  # Id 0 pads, and id 1 is any unseen word.
    - {column: text, name: tfidf, transformer: TfIdf}
  label:
    - {column: category, name: label, transformer: Vocabulary, required: true}

output:
  path: ../out/banking77/train
  layout: vector  # TF-IDF as two lists, not as a feature for each word.
  statistics: true
  if_exists: overwrite
