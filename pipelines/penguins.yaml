# yaml-language-server: $schema=../docs/job.schema.json
#
# The demo: predict a penguin's species from its measurements.
#   beam-features run pipelines/penguins.yaml
#
# Data: Palmer penguins (CC0), collected by Kristen Gorman at Palmer Station LTER,
# and published by Allison Horst, Alison Hill and Kristen Gorman.

input:
  path: data/penguins.csv  # Paths are relative to this file.
  null_values: [NA]

specs:
  features:
    - columns: [bill_length_mm, bill_depth_mm, flipper_length_mm]
      transformer: StandardScaler
    - {column: body_mass_g, transformer: MinMaxScaler}
    - {column: island, transformer: OneHotEncoder}
    - {column: sex, transformer: Vocabulary}
    - {column: year, transformer: Passthrough}
  label:
    - {column: species, transformer: Vocabulary, name: label, required: true}

output:
  path: ../out/penguins
  compression: gzip
  if_exists: overwrite
