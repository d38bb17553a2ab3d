import json
import shutil

import pytest
from crc32c import crc32c

import beam_features as bf
from beam_features.dataset import follow
from beam_features.storage.panes import publish
from tests.dataset.folders import numbered, tfrecord, write_folder
from tests.storage.test_panes import sealed


def window(root, minute, records, pane=0):
    name = f"2026-01-31T09-{minute:02d}-00Z_pane-{pane:04d}"
    return write_folder(root / f"{name}_{minute:06x}{pane:06x}", [records], window=name)


def caught_up(path, after=None):
    return [(cursor, list(dataset)) for cursor, dataset in bf.Dataset.follow(path, after, idle_seconds=0)]


def test_a_cursor_goes_on_with_late_panes_and_newer_windows(tmp_path):
    window(tmp_path, 5, [b"b"])
    window(tmp_path, 0, [b"a"])
    (first, a), (second, b) = caught_up(tmp_path)
    assert (a, b) == ([b"a"], [b"b"])
    assert caught_up(tmp_path, second) == []
    window(tmp_path, 0, [b"late"], pane=1)
    window(tmp_path, 10, [])
    assert [rows for _, rows in caught_up(tmp_path, json.loads(json.dumps(second)))] == [[b"late"], []]
    assert [rows for _, rows in caught_up(tmp_path, first)] == [[b"late"], [b"b"], []]


def test_it_waits_for_the_folder_and_for_each_commit(tmp_path, monkeypatch):
    root = tmp_path / "stream"
    panes = []

    def begin():
        panes.append(sealed(root, [b"a"]))
        (root / panes[0].folder).mkdir()
        shutil.copy(panes[0].staged["_index.json"].path, root / panes[0].folder / "_index.json")

    events = iter([begin, lambda: publish(panes[0]), lambda: None, lambda: publish(sealed(root, [b"b"]))])
    monkeypatch.setattr(follow.time, "sleep", lambda _: next(events)())
    windows = bf.Dataset.follow(root)
    with pytest.warns(bf.BeamFeaturesWarning, match="holds nothing yet"):
        assert list(next(windows)[1]) == [b"a"]
    assert list(next(windows)[1]) == [b"b"]


def test_a_cursor_forgets_the_windows_that_were_moved_away(tmp_path):
    old = window(tmp_path, 0, [b"a"])
    window(tmp_path, 5, [b"b"])
    cursor, _ = caught_up(tmp_path)[-1]
    shutil.rmtree(old)
    window(tmp_path, 10, [b"c"])
    [(later, rows)] = caught_up(tmp_path, cursor)
    assert (rows, len(later)) == ([b"c"], len(cursor))


def test_each_window_is_a_whole_data_set(tmp_path):
    window(tmp_path, 0, numbered(6))
    [(_, dataset)] = bf.Dataset.follow(tmp_path, idle_seconds=0)
    assert sorted(n for batch in dataset.global_batches(3).parse() for n in batch["id"]) == list(range(6))


def test_ids_that_change_their_meaning_are_refused_also_after_a_restart(tmp_path):
    def publish_with(labels, minute):
        fitted = bf.FeatureSpec().required("x", bf.Vocabulary()).fit([{"x": label} for label in labels])
        folder = window(tmp_path, minute, [b""])
        fitted.save(folder / "_feature_settings.json")
        settings = (folder / "_feature_settings.json").read_bytes()
        manifest = json.loads((folder / "_manifest.json").read_text())
        manifest["files"].append({"name": "_feature_settings.json", "bytes": len(settings), "crc32c": crc32c(settings)})
        (folder / "_manifest.json").write_text(json.dumps(manifest))

    publish_with("aab", 0)
    [(cursor, _)] = caught_up(tmp_path)
    publish_with("abb", 5)
    for after in None, cursor:
        with pytest.raises(bf.SettingsError, match="other labels"):
            caught_up(tmp_path, after)


def test_a_window_that_has_lost_its_manifest_is_not_passed_over(tmp_path):
    (window(tmp_path, 0, [b"a"]) / "_manifest.json").unlink()
    with pytest.raises(bf.StorageError, match="no manifest"):
        caught_up(tmp_path)


def test_what_is_no_stream_is_refused(tmp_path):
    window(tmp_path / "splits/train", 0, [b"a"])
    write_folder(tmp_path / "batch", [[b"a"]])
    (tmp_path / "loose").mkdir()
    (tmp_path / "loose/a.tfrecord").write_bytes(tfrecord(b"a"))
    for path in "splits", "batch", "batch/part-00000-of-00001", "loose", "splits/*":
        with pytest.raises(bf.StorageError, match="stream's window"):
            caught_up(tmp_path / path)


@pytest.mark.parametrize("after", ["", "1:", "1:AAAA", "2:AAAAAAAAAAA=", "1:é", "2026-01-31T09-00-00Z", 3])
def test_what_is_no_cursor_is_refused_at_once(tmp_path, after):
    with pytest.raises(bf.UsageError, match="cursor that follow gave"):
        bf.Dataset.follow(tmp_path, after)
