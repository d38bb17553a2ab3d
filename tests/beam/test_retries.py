"""What a runner may do to a batch save: fail a bundle, repeat the commit, or start the whole job again."""

import apache_beam as beam
import pytest
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

import beam_features as bf
from beam_features.beam import write_batch
from beam_features.beam.destination import Destination
from beam_features.beam.pieces import piece_of_payloads
from beam_features.beam.spooling import SpoolPieces
from beam_features.storage.manifest import Manifest, RowCounts
from beam_features.storage.options import SaveOptions
from beam_features.storage.reruns import has_same_rows
from beam_features.storage.staging import Staging
from tests.running import contents, pipeline, records_of, written

SPEC = bf.FeatureSpec().required("id", bf.Passthrough()).required("x", bf.Identity())


def bundles(p, count):
    """Each of these keys is a bundle of its own, as far as the pipeline has workers."""
    keys = records_of(p, [(key, None) for key in range(count)]) | beam.GroupByKey() | beam.Keys()
    return keys | beam.FlatMap(lambda key: [{"id": 50 * key + n, "x": (key + 1) ** 7 / (n + 3)} for n in range(50)])


def instead_of_the_commit_step(monkeypatch, function):
    """The step finds the function through the module. Pickled with the step, it would collect into copies."""
    monkeypatch.setattr(write_batch, "under_test", function, raising=False)
    monkeypatch.setattr(write_batch, "_commit", lambda *arguments: write_batch.under_test(*arguments))


@pytest.mark.parametrize("if_exists", ["error", "skip", "overwrite"])
@pytest.mark.parametrize("splits", [None, {"train": 0.5, "test": 0.5}])
def test_a_job_that_starts_again_after_its_commit_knows_its_own_output(tmp_path, if_exists, splits):
    def job(if_exists):
        p = pipeline()
        extracted = bundles(p, 2) | bf.ExtractFeatures(SPEC, splits=splits)
        _ = extracted | bf.SaveAsTfExampleFile(tmp_path, statistics=True, if_exists=if_exists)
        return p

    ours, rival = job(if_exists), job("error")
    ours.run().wait_until_finish()
    before = contents(tmp_path)
    ours.run().wait_until_finish()
    assert contents(tmp_path) == before
    with pytest.raises(bf.DataSetExistsError, match="already holds a data set"):
        rival.run().wait_until_finish()
    assert contents(tmp_path).items() >= before.items()


def test_a_graph_that_runs_again_on_other_input_replaces_nothing(tmp_path):
    p = pipeline()
    _ = p | bf.ReadCsv(tmp_path / "in.csv") | bf.ExtractFeatures(SPEC) | bf.SaveAsTfExampleFile(tmp_path / "out")

    def run_on(rows):
        (tmp_path / "in.csv").write_text(f"id,x\n{rows}")
        p.run().wait_until_finish()

    run_on("1,1\n2,2\n")
    before = contents(tmp_path / "out")
    run_on("2,2\n1,1\n")
    for rows in "3,1\n4,2\n", "1,3\n2,4\n", "5,5\n":  # Other records; other settings; another number of rows.
        with pytest.raises(bf.DataSetExistsError, match="already holds a data set"):
            run_on(rows)
    assert contents(tmp_path / "out") == before


def test_a_fit_that_differs_by_rounding_is_still_the_same_job(tmp_path):
    (tmp_path / "_feature_settings.json").write_text('{"state": [0.3, "a"]}')
    first, second = (Manifest("tfrecord", "none", (), (), RowCounts(1, 1, 0), records_sum=n) for n in (1, 2))
    for mean, expected in [(0.1 + 0.2, True), (0.31, False)]:
        sidecars = {"_feature_settings.json": f'{{"state": [{mean}, "a"]}}'.encode()}
        assert has_same_rows(str(tmp_path), first, second, sidecars) == expected


def test_the_commit_may_run_again_with_its_side_inputs_in_another_order(tmp_path, monkeypatch):
    drafts, notes = [], []
    commit, commit_step = Destination.commit, write_batch._commit

    def twice(wanted, shards, packed, *rest):
        notes.extend(packed)
        commit_step(wanted, list(shards), notes, *rest)
        return commit_step(wanted, list(shards)[::-1], notes[::-1], *rest)

    monkeypatch.setattr(Destination, "commit", lambda *given: drafts.append(given[1][""]) or commit(*given))
    instead_of_the_commit_step(monkeypatch, twice)
    with pipeline(4) as p:
        _ = bundles(p, 16) | bf.ExtractFeatures(SPEC) | bf.SaveAsTfExampleFile(tmp_path, statistics=True, num_shards=2)
    assert len(notes) > 1
    assert drafts[0].manifest == drafts[1].manifest
    assert sorted(record["id"][0] for record in written(tmp_path)) == list(range(800))


def test_the_commit_is_given_few_statistics_however_many_bundles_there_are(tmp_path, monkeypatch):
    notes = []
    commit_step = write_batch._commit

    def counting(wanted, shards, packed, *rest):
        notes.extend(packed)
        return commit_step(wanted, shards, notes, *rest)

    monkeypatch.setattr(write_batch, "_MERGING_TASKS", 2)
    instead_of_the_commit_step(monkeypatch, counting)
    with pipeline(6) as p:
        _ = (
            bundles(p, 24)
            | bf.ExtractFeatures(SPEC, SPEC.fit([{"id": 1, "x": 1}]))
            | bf.SaveAsTfExampleFile(tmp_path, statistics=True)
        )
    assert len(notes) <= 2
    (described,) = DatasetFeatureStatisticsList.FromString((tmp_path / "_statistics.pb").read_bytes()).datasets
    assert (described.num_examples, described.features[0].num_stats.mean) == (1200, pytest.approx(599.5))


def test_a_bundle_that_fails_in_another_step_leaves_no_spool_file_open(tmp_path):
    step = SpoolPieces(Destination(Staging(str(tmp_path)), SaveOptions(), (), None, observed=False))
    step.start_bundle()
    piece = piece_of_payloads([bytes(2 << 20)])
    piece.set_aside = b"{}\n"
    step.process(piece)
    assert len(contents(tmp_path)) == 2
    step.teardown()
    assert contents(tmp_path) == {}
