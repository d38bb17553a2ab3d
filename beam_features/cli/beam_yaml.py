"""The transforms of `beam_yaml.yaml`, the provider for Beam YAML. Run as a module, it prints that file."""

import json
import os
from functools import partial
from importlib import resources
from typing import Any

import beam_features
from beam_features.job import document
from beam_features.job.paths import Paths
from beam_features.job.problems import Problems
from beam_features.job.specs import SpecReader
from beam_features.spec.spec import Spec


def _step(name: str, *arguments: Any, **options: Any) -> Any:
    from beam_features.beam.yaml_steps import InYaml

    return InYaml(getattr(beam_features, name)(*arguments, **options))


read_csv = partial(_step, "ReadCsv")
read_parquet = partial(_step, "ReadParquet")
read_avro = partial(_step, "ReadAvro")
read_delta = partial(_step, "ReadDelta")
read_iceberg = partial(_step, "ReadIceberg")
read_json_lines = partial(_step, "ReadJsonLines")
read_tf_examples = partial(_step, "ReadTfExamples")
save_as_tf_example_file = partial(_step, "SaveAsTfExampleFile")
"""Its output is a row with the `path` of each shard."""


def extract_features(specs: Any = None, **options: Any) -> Any:
    """`ExtractFeatures`, with `specs` as in a job file. Its output is for SaveAsTfExampleFile."""
    return _step("ExtractFeatures", None if specs is None else _read_specs(specs), **options)


def _read_specs(specs: Any) -> Spec:
    # Beam has parsed the user's file, and names the transform's line. Our lines would be those of this copy.
    text = json.dumps(specs, indent=1, ensure_ascii=False)
    problems = Problems("specs", with_lines=False)
    with problems.noting():
        spec = SpecReader(problems, {}, Paths(os.getcwd(), {})).read(document.parse(text.encode()))
    problems.raise_any()
    return spec


if __name__ == "__main__":
    print(resources.files("beam_features.cli").joinpath("beam_yaml.yaml").read_text("utf-8"), end="")
