import copy
import pickle

import apache_beam as beam
import numpy as np
import pytest

import beam_features as bf
from tests.dataset.folders import example, numbered, write_folder
from tests.dataset.list_rows import FEATURES, as_lists, plain, random_rows, record_of, stored
from tests.parsing.comparing import assert_same
from tests.running import pipeline, save

ROWS = random_rows(23)
FORMS = "sparse", "ragged", "padded"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("lists"), ROWS)


def pad(lists, fill, width=None):
    width = max(map(len, lists)) if width is None else width
    return [[*items, *[fill] * (width - len(items))] for items in lists]


def one_by_one(parsed):
    """After `map`, each record has been parsed alone."""
    return parsed.map(lambda row: row)


def test_ragged_lists_are_values_and_the_start_of_each(dataset):
    (batch,) = dataset.batch(99).parse(FEATURES, lists="ragged")
    for key in "ids", "weights", "words", "visits":
        assert as_lists(batch[key]) == [row[key] for row in ROWS]
        assert batch[key].lengths.tolist() == [len(row[key]) for row in ROWS]
    assert batch["ids"].to_dense(7).tolist() == pad([row["ids"] for row in ROWS], 7)
    assert (batch["grid"].shape, type(batch["hot"])) == ((23, 2, 2), bf.SparseArray)


def test_padded_lists_have_no_id_in_their_padding_and_come_with_lengths(dataset):
    for start, batch in zip(range(0, 23, 2), dataset.batch(2).parse(FEATURES, lists="padded"), strict=True):
        rows = ROWS[start : start + 2]
        for key, fill in ("ids", -1), ("weights", 0), ("words", b""):
            assert batch[key].tolist() == pad([row[key] for row in rows], fill)
            assert batch[f"{key}_length"].tolist() == [len(row[key]) for row in rows]
        visits = [row["visits"] for row in rows]
        width = max((len(visit) for some in visits for visit in some), default=0)
        assert batch["visits"].tolist() == pad([pad(some, -1, width) for some in visits], [-1] * width)
        assert batch["visits_length"].tolist() == list(map(len, visits))
        assert batch["visits_row_lengths"].tolist() == pad([list(map(len, some)) for some in visits], 0)


def test_the_lengths_hide_no_feature():
    features = {"x": bf.VariableLengthFeature("x", np.int64), "x_length": bf.FixedLengthFeature("y", [], np.int64)}
    (batch,) = bf.Dataset.of([example(x=[1, 2], y=[7])]).batch(1).parse(features, lists="padded")
    assert {key: part.tolist() for key, part in batch.items()} == {"x": [[1, 2]], "x_length_": [2], "x_length": [7]}


def test_stored_row_lengths_are_given_once():
    rows = [{"x": [[1, 2], [3]]}, {"x": [[4]]}]
    fitted = bf.FeatureSpec().required("x", bf.Passthrough()).fit(rows)
    records = bf.Dataset.of([example(x=[1, 2, 3], x_row_lengths=[2, 1]), example(x=[4], x_row_lengths=[1])])
    features = {
        "x": bf.ListOfListsFeature("x", "x_row_lengths", np.int64),
        "x_row_lengths": bf.VariableLengthFeature("x_row_lengths", np.int64),
    }
    for batch in (
        fitted.to_batch(rows, lists="padded"),
        *records.batch(2).parse(features, lists="padded"),
        *records.parse(features).padded_batch(2),
        *one_by_one(records.parse(features)).padded_batch(2),
    ):
        lengths = {key: part.tolist() for key, part in batch.items() if key != "x"}
        assert lengths == {"x_length": [2, 1], "x_row_lengths": [[2, 1], [1, 0]]}


def test_row_lengths_beside_a_flat_list_are_a_list_like_any_other():
    features = {key: bf.VariableLengthFeature(key, np.int64) for key in ("x", "x_row_lengths")}
    (batch,) = bf.Dataset.of([example(x=[7], x_row_lengths=[1, 0])]).batch(1).parse(features, lists="padded")
    assert batch["x_row_lengths_length"].tolist() == [2]


@pytest.mark.parametrize("lists", FORMS)
@pytest.mark.parametrize("features", [FEATURES, tuple(FEATURES.values())], ids=["dict", "tuple"])
def test_a_batch_is_the_same_however_its_records_were_parsed(dataset, features, lists):
    key = "n" if features is FEATURES else 0
    for choose in (
        lambda rows: rows,
        lambda rows: rows.shuffle(5, seed=1).take(20).repeat(2).shard(3, 1).prefetch(),
        lambda rows: rows.filter(lambda row: row[key] % 3).shuffle(5, seed=1).filter(lambda row: row[key] > 2),
    ):
        for join in bf.Dataset.batch, bf.Dataset.padded_batch:
            expected = plain(list(join(choose(one_by_one(dataset.parse(features, lists=lists))), 6)))
            for source in dataset, bf.Dataset.of(list(dataset)):
                assert plain(list(join(choose(source.parse(features, lists=lists)), 6))) == expected
    together = dataset.batch(6).parse(features, lists=lists)
    assert plain(list(one_by_one(dataset.parse(features, lists=lists)).batch(6))) == plain(list(together))


SHAPES = {"n": [], "ids": [12], "weights": [-1], "words": [3], "visits": [4, None], "grid": [3, 2], "hot": [5]}
VALUES = {"n": 1, "ids": -2, "weights": 0.5, "words": b"pad", "visits": 9, "grid": -1, "hot": 3}


def test_shapes_and_values_hold_for_records_that_are_parsed_together(dataset):
    parsed = dataset.parse(FEATURES)
    batch = next(iter(parsed.padded_batch(5, SHAPES, VALUES)))
    assert batch["ids"].tolist() == pad([row["ids"] for row in ROWS[:5]], -2, 12)
    assert batch["visits_row_lengths"].tolist() == pad([list(map(len, row["visits"])) for row in ROWS[:5]], 0, 4)
    assert (batch["hot"][1].tolist(), batch["grid"][1].tolist()) == ([0, 1, 0, 0, 3], [[1.5] * 2] * 2 + [[-1] * 2])
    shapes = SHAPES | {"ids": lambda rows: [max(len(row["ids"].values) for row in rows) + 1]}
    fast, slow = (list(rows.dynamic_padded_batch(5, shapes, lambda: VALUES)) for rows in (parsed, one_by_one(parsed)))
    assert plain(fast) == plain(slow)
    assert fast[0]["ids"].shape == (5, max(len(row["ids"]) for row in ROWS[:5]) + 1)


@pytest.mark.parametrize(
    ("shapes", "values", "problem"),
    [
        (SHAPES | {"ids": [2]}, None, r"\['ids'\] has the shape \(\d,\), too large for \[2\]"),
        (SHAPES | {"grid": [1, 2]}, None, r"has the shape \(2, 2\), too large"),
        (SHAPES | {"visits": [4]}, None, "has 2 axes"),
        ({"ids": [9]}, None, "another structure"),
        (None, -1, "must suit the type bytes|byte strings"),
    ],
)
def test_nothing_is_cut_from_records_that_are_parsed_together(dataset, shapes, values, problem):
    with pytest.raises(bf.UsageError, match=problem):
        list(dataset.parse(FEATURES).padded_batch(23, shapes, values))


def test_a_filter_sees_what_parse_gives_once_for_each_record_that_is_needed(dataset):
    seen = []
    next(iter(dataset.parse(FEATURES).filter(lambda row: not seen.append(row)).batch(4)))
    expected = list(dataset.parse(FEATURES).take(4))
    for convert in dict, copy.copy, lambda row: row | {}, lambda row: pickle.loads(pickle.dumps(row)):
        assert plain(list(map(convert, seen))) == plain(expected)
    row = seen[0]
    assert (isinstance(row, dict), len(row), "n" in row, row.get("absent")) == (True, len(FEATURES), True, None)


def popping(row):
    return row.pop("n") % 2


def adding(row):
    row["twice"] = 2 * row["n"]
    return True


def sorting(row):
    row["ids"].values.sort()
    return True


@pytest.mark.parametrize("predicate", [popping, adding, sorting])
def test_what_a_filter_changes_in_a_row_stays_changed(dataset, predicate):
    parsed = dataset.parse(FEATURES)
    assert plain(list(parsed.filter(predicate).batch(5))) == plain(list(one_by_one(parsed).filter(predicate).batch(5)))


def test_a_bad_record_is_named_by_its_place_in_the_pass(tmp_path):
    records = [*map(record_of, ROWS[:9]), example(n=[0.5])]
    parsed = bf.Dataset.open(write_folder(tmp_path, [records])).parse(FEATURES)
    for chain in parsed.padded_batch(4), parsed.filter(lambda row: row["n"] % 2).batch(4):
        with pytest.raises(bf.FormatError, match='Record 9 of this pass, feature "n"'):
            list(chain)


def test_what_has_no_meaning_is_refused(dataset):
    with pytest.raises(bf.UsageError, match="lists must be one of 'sparse', 'ragged', 'padded', not 'dense'"):
        dataset.parse(FEATURES, lists="dense")
    with pytest.raises(bf.UsageError, match="Batch it only once"):
        list(dataset.batch(2).parse(FEATURES, lists="ragged").batch(2))


def test_id_counts_are_the_sizes_of_embedding_tables(tmp_path):
    spec = (
        bf.FeatureSpec()
        .optional("item", bf.Vocabulary(shared="items", reserved=["<pad>"], oov_buckets=2))
        .optional("history", bf.Vocabulary(shared="items", reserved=["<pad>"], oov_buckets=2))
        .optional("item", bf.HashBucket("hashed", num_buckets=50))
        .optional("item", bf.OneHotEncoder("hot"))
        .optional("n", bf.Passthrough())
    )
    save([{"item": "a", "history": ["b", "c"], "n": 7}], spec, tmp_path, num_shards=1)
    assert bf.Dataset.open(tmp_path).batch(2).parse().id_counts == {"item": 6, "history": 6, "hashed": 50}


def test_id_counts_of_several_data_sets_hold_all_their_ids(tmp_path):
    schema = """
    feature { name: "id" type: INT int_domain { min: -1 max: %d is_categorical: true } }
    feature { name: "some" type: INT int_domain { max: 3 is_categorical: %s } }
    feature { name: "i" type: INT int_domain { max: 3 is_categorical: true } }
    sparse_feature { name: "block" index_feature { name: "i" } }
    """
    write_folder(tmp_path / "a", [numbered(1)], schema=schema % (9, "true"))
    write_folder(tmp_path / "b", [numbered(1)], schema=schema % (4, "false"))
    assert bf.Dataset.open(tmp_path / "*").id_counts == {"id": 10}
    with pytest.raises(bf.UsageError, match="ids are not known"):
        _ = bf.Dataset.of([]).id_counts


@pytest.mark.peers
@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("who_batches", ["chain", "loader"])
def test_an_embedding_bag_takes_what_a_loader_with_workers_gives(dataset, who_batches):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed; run `make peers`")
    chain = dataset.parse({key: FEATURES[key] for key in ("n", "ids", "words", "visits", "grid")}, lists="ragged")
    chain, size = (chain.batch(4), None) if who_batches == "chain" else (chain, 4)
    bag = torch.nn.EmbeddingBag.from_pretrained(torch.arange(1.0, 6)[:, None], mode="sum")
    seen = []
    for batch in torch.utils.data.DataLoader(chain.to_torch(), size, num_workers=2):
        rows = [ROWS[n] for n in batch["n"]]
        assert bag(*batch["ids"])[:, 0].tolist() == [sum(row["ids"]) + len(row["ids"]) for row in rows]
        assert bag(*batch["visits"].values)[:, 0].tolist() == [
            sum(visit) + len(visit) for row in rows for visit in row["visits"]
        ]
        assert torch.equal(batch["visits"].lengths, torch.tensor([len(row["visits"]) for row in rows]))
        assert as_lists(batch["words"]) == [row["words"] for row in rows]
        seen += rows
    assert sorted(row["n"] for row in seen) == list(range(23))


@pytest.mark.peers
def test_pytorch_gets_padded_lists_as_tensors(dataset):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed; run `make peers`")
    chain = dataset.batch(99).parse(FEATURES, lists="padded")
    (ours,), (theirs,) = chain, torch.utils.data.DataLoader(chain.to_torch(), None)
    for key in "ids", "ids_length", "visits", "visits_row_lengths", "grid":
        assert torch.equal(theirs[key], torch.from_numpy(ours[key]))


@pytest.mark.peers
def test_tensorflow_gets_the_same_lists_in_its_own_types(tf, dataset):
    parsed = dataset.parse(FEATURES)
    padded = dataset.parse(FEATURES, lists="padded")
    for chain in (
        parsed,
        padded,
        padded.shuffle(5, seed=1).batch(2),
        parsed.padded_batch(2),
        parsed.padded_batch(5, SHAPES, VALUES),
    ):
        assert_same(list(chain), list(chain.to_tensorflow()))
    (batch,) = dataset.parse(FEATURES, lists="ragged").batch(99).to_tensorflow()
    for key in "ids", "weights", "words", "visits":
        assert isinstance(batch[key], tf.RaggedTensor)
        assert batch[key].to_list() == [row[key] for row in ROWS]
    with pytest.raises(tf.errors.InvalidArgumentError, match="too large"):
        list(parsed.padded_batch(23, SHAPES | {"ids": [2]}).to_tensorflow())


@pytest.mark.peers
def test_what_a_job_wrote_as_sequences_and_tensors_reaches_both_frameworks_in_each_form(tf, tmp_path):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed; run `make peers`")
    rows = [{"n": row["n"], "visits": row["visits"], "grid": np.full((2, 3), row["n"] + 0.5)} for row in ROWS]
    spec = bf.FeatureSpec().required("n", bf.Passthrough()).required("visits", bf.Passthrough())
    save(rows, spec.required("grid", bf.Passthrough(shape=[2, 3])), tmp_path / "tensors", num_shards=1)
    sequences = [
        bf.SequenceExample(
            context={"feature": {"n": {"int64_list": {"value": [row["n"]]}}}},
            feature_lists={
                "feature_list": {
                    "visits": {"feature": [{"int64_list": {"value": visit}} for visit in row["visits"]]},
                    "ids": {"feature": [{"int64_list": {"value": [number]}} for number in row["ids"]]},
                }
            },
        )
        for row in ROWS
    ]
    with pipeline(1) as p:
        p | beam.Create(sequences) | bf.SaveAsTfExampleFile(tmp_path / "sequences", num_shards=1)
    for folder in tmp_path.iterdir():
        data = bf.Dataset.open(folder)
        bucketed = data.bucket_by_length("visits", [2], 4)
        ragged = bucketed.parse(lists="ragged")
        for ours, in_torch, in_tensorflow in zip(ragged, ragged.to_torch(), ragged.to_tensorflow(), strict=True):
            visits = [ROWS[n]["visits"] for n in ours["n"]]
            assert (
                as_lists(ours["visits"]) == as_lists(in_torch["visits"]) == in_tensorflow["visits"].to_list() == visits
            )
            assert len({len(some) < 2 for some in visits}) == 1
        for chain in bucketed.parse(lists="padded"), data.parse().padded_batch(5):
            assert_same(list(chain), list(chain.to_tensorflow()))
            assert all(torch.is_tensor(tensor) for batch in chain.to_torch() for tensor in batch.values())
