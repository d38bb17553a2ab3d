import pytest
from apache_beam.portability.api import beam_job_api_pb2 as job_api

import beam_features as bf
from beam_features.beam.arguments import Arguments
from beam_features.cli.run import _check_arguments

TYPES = {"checkpointing_interval": "INTEGER", "operator_chaining": "BOOLEAN", "jars": "ARRAY", "mode": "STRING"}
DESCRIBED = {name: job_api.PipelineOptionDescriptor(name=name, type=kind) for name, kind in TYPES.items()}


def test_the_sdks_flags_are_kept_apart_from_the_job_servers():
    words = "--worker_machine_type n2 --checkpointing_interval -1 --operator_chaining=False --jars=a --jars b"
    arguments = Arguments([*words.split(), "--mode=a=b", "--experiment=x", "--no_use_public_ips"])
    assert arguments.for_sdk == ["--worker_machine_type=n2", "--experiment=x", "--no_use_public_ips"]
    assert arguments.for_job_server(DESCRIBED) == {
        "checkpointing_interval": "-1",
        "operator_chaining": False,
        "jars": ["a", "b"],
        "mode": "a=b",
    }


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("--checkpoint_interval=5", 'Did you mean "checkpointing_interval"'),
        ("--checkpointing=5", 'Did you mean "checkpointing_interval"'),
        ("--checkpointing_interval=10s", "must be a whole number, not '10s'"),
        ("--checkpointing_interval", "needs a value"),
        ("--operator_chaining=no", "must be true or false"),
        ("--operator_chaining=", "must be true or false"),
        ("--no_auth=yes", "--no_auth: ignored explicit argument 'yes'"),
    ],
)
def test_what_beam_would_drop_or_choke_on_is_refused(word, message):
    with pytest.raises(bf.UsageError, match=message):
        Arguments([word]).for_job_server(DESCRIBED)


def test_without_a_job_server_an_unknown_flag_is_passed_on_with_a_warning():
    with pytest.warns(bf.BeamFeaturesWarning, match="--max_bundle_size is passed on unchecked"):
        assert Arguments(["--max_bundle_size", "5"]).unchecked() == ["--max_bundle_size=5"]


def test_no_flag_of_beams_is_taken_for_a_slip_in_one_of_the_commands():
    refused = []
    for name in Arguments([])._sdk_names:
        try:
            _check_arguments("job.yaml", [f"--{name}=1"])
        except bf.UsageError:
            refused.append(name)
    assert refused == []
