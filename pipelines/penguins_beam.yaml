# A Beam YAML pipeline, not a job file. From the project's root:
#   python -m beam_features.cli.beam_yaml > pipelines/provider.yaml
#   python -m apache_beam.yaml.main --yaml_pipeline_file=pipelines/penguins_beam.yaml --runner=FnApiRunner

providers:
  - include: provider.yaml

pipeline:
  type: chain
  transforms:
    - type: ReadCsv
      config: {path: pipelines/data/penguins.csv, null_values: [NA]}
    - type: ExtractFeatures
      config:
        specs:
          features:
            - {columns: [bill_length_mm, body_mass_g], transformer: StandardScaler}
            - {column: island, transformer: OneHotEncoder}
          label:
            - {column: species, transformer: Vocabulary, name: label, required: true}
    - type: SaveAsTfExampleFile
      config: {path: out/penguins-yaml, if_exists: overwrite}
