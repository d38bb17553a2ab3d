# A provider for Beam YAML. A pipeline names this file in `providers: [{include: PATH}]`.
- type: python
  config: {}
  transforms:
    ReadCsv: beam_features.ReadCsv
    ReadParquet: beam_features.ReadParquet
    ReadJsonLines: beam_features.ReadJsonLines
    ReadTfExamples: beam_features.ReadTfExamples
    ExtractFeatures: beam_features.cli.beam_yaml.extract_features
    SaveAsTfExampleFile: beam_features.cli.beam_yaml.save_as_tf_example_file
