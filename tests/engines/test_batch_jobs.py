"""Batch jobs give the local runner's records on every engine, with workers in processes of their own."""

import csv
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

import beam_features as bf
from tests import main_job
from tests.engines.cluster import ROOT
from tests.running import manifest, payloads_in, set_aside, shards_in, written
from tests.servers import S3_KEY, S3_SECRET, eventually

pytestmark = pytest.mark.engines
COMMAND = Path(sys.executable).with_name("beam-features")
DOCUMENTED_PORTS = {"prism": 8073, "flink": 8099, "spark": 8089}
W_ROWS = 200_000


def start(*arguments, cwd=None):
    command = [COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process):
    try:
        output, _ = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output


def run(*arguments, cwd=None):
    return finish(start(*arguments, cwd=cwd))


def records(folder):
    return [payload for shard in shards_in(folder) for payload in payloads_in(shard)]


@pytest.fixture(scope="session")
def taxi(shared, tmp_path_factory):
    """A folder in which the manual's commands work, with the local runner's data set in `local`."""
    folder = tmp_path_factory.mktemp("taxi")
    (folder / "pipelines").symlink_to(ROOT / "pipelines")
    (folder / "chicago_taxi.csv").symlink_to(shared / "data/tables/chicago_taxi.csv")
    run("run", "pipelines/taxi.yaml", "--input=chicago_taxi.csv", "--output=local", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def clicks(tmp_path_factory):
    """The job file of W with a shuffle, and the local runner's records."""
    folder = tmp_path_factory.mktemp("clicks")
    subprocess.run([sys.executable, ROOT / "benchmarks/make_clicks.py", str(W_ROWS), folder / "in.csv"], check=True)
    job = folder / "job.yaml"
    job.write_text((ROOT / "benchmarks/clicks.yaml").read_text() + "  shuffle: 7\ninput: {path: in.csv}\n")
    run("run", job, "--output", folder / "local")
    return job, records(folder / "local")


def documented_command(engine):
    """The manual's command for this engine, with the ports that the test's own servers have."""
    (block,) = re.findall(
        r"^<!-- engines -->\n```text\n(.*?)^```", (ROOT / "docs/production.md").read_text(), re.M | re.S
    )
    commands = block.replace("\\\n", " ").splitlines()
    (command,) = (line for line in commands if f"localhost:{DOCUMENTED_PORTS[engine.name]}" in line)
    command = command.replace(f":{DOCUMENTED_PORTS[engine.name]}", f":{engine.port}")
    program, *arguments = shlex.split(command.replace(":50000", f":{engine.pool_port}"))
    assert program == COMMAND.name
    return arguments


def means(folder):
    (described,) = DatasetFeatureStatisticsList.FromString(Path(folder, "_statistics.pb").read_bytes()).datasets
    return {feature.path.step[0]: feature.num_stats.mean for feature in described.features}


def test_the_manuals_command_writes_the_taxi_data_set(engine, taxi):
    output = run(*documented_command(engine), cwd=taxi)
    assert "15,002 read, 14,996 written, 6 set aside" in output
    ours = taxi / f"out/taxi-{engine.name}"
    for split in "train", "test":
        local = taxi / "local" / split
        assert records(ours / split) == records(local)
        assert set_aside(ours / split) == set_aside(local)
        assert means(ours / split) == pytest.approx(means(local), abs=1e-9)
    with open(taxi / "chicago_taxi.csv") as file:
        tips = sorted(float(row["tips"]) for row in csv.DictReader(file) if row["trip_seconds"])
    found = sorted(record["tips"][0] for split in ours.iterdir() for record in written(split))
    assert found == pytest.approx(tips, rel=1e-6)
    assert "OK. Records: 14,996" in run("verify", ours)


def test_groups_of_examples_are_merged_and_saved(engine, taxi, tmp_path):
    features = bf.FeatureSpec().optional("fare", bf.StandardScaler()).optional("payment_type", bf.OneHotEncoder())
    label = bf.FeatureSpec().optional("tips", bf.Identity()).optional("trip_miles", bf.Identity("fare"))
    there = PipelineOptions([*engine.flags, "--environment_cache_millis=10000"])
    for name, options in ("local", bf.local_options()), ("engine", there):
        with beam.Pipeline(options=options) as p:
            extracted = (
                p | bf.ReadCsv(taxi / "chicago_taxi.csv") | bf.ExtractFeatures(bf.MultiFeatureSpec(features, label))
            )
            _ = extracted.examples | bf.MergeExamples() | bf.SaveAsTfExampleFile(tmp_path / name, extracted)
    assert sorted(records(tmp_path / "engine")) == sorted(records(tmp_path / "local"))
    assert manifest(tmp_path / "engine")["rows"] == {"read": None, "written": 15_002, "set_aside": 0}
    assert max(record["fare"][0] for record in written(tmp_path / "engine")) == 1710  # The later spec's miles.


def test_an_incremental_fit_carries_on_from_the_day_before(engine, tmp_path):
    (tmp_path / "1.csv").write_text("size,colour\n0,red\n2,red\n4,blue\n")
    (tmp_path / "2.csv").write_text("size,colour\n4,green\n6,green\n8,green\n")
    (tmp_path / "job.yaml").write_text("""
input: {path: "{day}.csv"}
specs: [{column: size, transformer: MinMaxScaler}, {column: colour, transformer: Vocabulary}]
fit: {summaries: summaries, period: "{day}", keep_ids: true}
output: {path: "out/{day}"}
""")
    for day in 1, 2:
        run("run", tmp_path / "job.yaml", f"--set=day={day}", *engine.flags)
    assert written(tmp_path / "out/1") == [{"size": [size], "colour": [id]} for size, id in [(0, 0), (0.5, 0), (1, 1)]]
    assert written(tmp_path / "out/2") == [{"size": [size], "colour": [2]} for size in (0.5, 0.75, 1)]


def test_a_job_reads_from_and_writes_to_an_s3_server(engine, s3_endpoint, tmp_path):
    import boto3

    keys = {"aws_access_key_id": S3_KEY, "aws_secret_access_key": S3_SECRET}
    client = boto3.client("s3", "us-east-1", endpoint_url=s3_endpoint, **keys)
    client.put_object(Bucket="bkt", Key="in/rows.csv", Body=main_job.CSV.encode())
    (tmp_path / "job.yaml").write_text(main_job.JOB_FILE.replace("../out}", "../out, shuffle: 1, num_shards: 3}"))
    store = [f"--s3_endpoint_url={s3_endpoint}", f"--s3_access_key_id={S3_KEY}", f"--s3_secret_access_key={S3_SECRET}"]
    paths = ["--input=s3://bkt/in/*.csv", f"--output=s3://bkt/{engine.name}"]
    run("run", tmp_path / "job.yaml", *paths, *store, "--s3_region_name=us-east-1", *engine.flags)

    (tmp_path / "out").mkdir()
    for found in client.list_objects_v2(Bucket="bkt", Prefix=f"{engine.name}/")["Contents"]:
        assert found["Key"].count("/") == 1, "a staged file was left"
        client.download_file("bkt", found["Key"], tmp_path / "out" / os.path.basename(found["Key"]))
    assert sorted(written(tmp_path / "out"), key=lambda record: record["id"]) == main_job.EXPECTED
    assert len(bf.Dataset.open(tmp_path / "out")) == main_job.ROWS


def test_w_is_shuffled_into_the_local_runners_order(engine, clicks, tmp_path):
    job, expected = clicks
    run("run", job, "--output", tmp_path, *engine.flags)
    assert len(expected) == W_ROWS
    assert records(tmp_path) == expected


OWN_RETRIES = {"flink": ["--use_data_stream_for_batch", "--number_of_execution_retries=3"], "spark": []}


@pytest.mark.parametrize("engine", ["flink", "spark"], indirect=True)
@pytest.mark.parametrize("by_the_engine", [True, False], ids=["retried by the engine", "submitted again"])
def test_workers_that_are_killed_while_they_write_change_nothing(engine, by_the_engine, clicks, tmp_path):
    """Not on Prism, which at times never ends a job that lost its worker."""
    job, expected = clicks
    flags = [*OWN_RETRIES[engine.name], "--environment_cache_millis=0"] if by_the_engine else []
    process = start("run", job, "--output", tmp_path, *engine.flags, *flags)
    eventually(lambda: process.poll() is not None or list(tmp_path.glob("_staging/*/*")), 600)
    killed = engine.kill_workers()
    unfinished = not (tmp_path / "_manifest.json").exists()
    assert ("submitted again" in finish(process)) != by_the_engine
    assert killed and unfinished
    assert records(tmp_path) == expected
    assert manifest(tmp_path)["rows"] == {"read": W_ROWS, "written": W_ROWS, "set_aside": 0}
    assert not (tmp_path / "_staging").exists()
