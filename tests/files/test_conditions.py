"""Conditional writes, and which of the test servers enforce them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from beam_features import files
from beam_features.errors import StorageError
from tests.proxy import CUT_AFTER

pytestmark = pytest.mark.peers
ENFORCING = pytest.mark.parametrize("scheme", ["s3", "azfs"])


def is_write(request):
    return request.method in ("PUT", "POST")


@ENFORCING
def test_a_file_is_created_only_if_absent_and_replaced_only_if_unchanged(root):
    path = f"{root}/manifest"
    assert files.read_current(path) is None
    assert files.swap(path, None, b"first")
    assert not files.swap(path, None, b"rival")
    first = files.read_current(path)
    assert first.content == b"first"
    assert files.swap(path, first, b"")
    assert not files.swap(path, first, b"stale")
    assert not files.withdraw(path, first, b"stale")
    assert files.withdraw(path, files.read_current(path), b"remains")
    last = files.read_current(path)
    assert last.content == b"remains"
    files.delete([path])
    assert not files.swap(path, last, b"late")
    assert files.stat(path) is None


@ENFORCING
def test_of_eight_writers_at_once_exactly_one_wins(root, scheme):
    with ThreadPoolExecutor(8) as pool:
        for race in range(4 if scheme == "s3" else 20):  # SeaweedFS makes a writer that meets another wait 2 seconds.
            path = f"{root}/{race // 2}"  # First to create it, then to replace it.
            contents = [b"%d %d" % (race, writer) for writer in range(8)]
            won = list(pool.map(files.swap, [path] * 8, [files.read_current(path)] * 8, contents))
            assert sum(won) == 1
            assert files.read_bytes(path) == contents[won.index(True)]


@pytest.mark.parametrize("scheme", ["gs"])
def test_the_gcs_emulator_is_sent_both_conditions_and_enforces_neither(root, proxy):
    path = f"{root}/manifest"
    assert files.swap(path, None, b"first")
    assert files.swap(path, None, b"rival")
    assert files.swap(path, files.Current(b"first", "7"), b"stale")
    assert [sent.query["ifGenerationMatch"] for sent in filter(is_write, proxy.requests)] == ["0", "0", "7"]


@pytest.mark.parametrize("status", [409, 412])
def test_a_conflict_is_no_error(root, proxy, status):
    files.write_bytes(f"{root}/there", b"old")
    for path in f"{root}/there", f"{root}/absent":
        proxy.spoil_next(status, when=is_write)
        assert not files.swap(path, files.read_current(path), b"new")


def test_the_current_content_takes_one_request(root, proxy):
    files.write_bytes(f"{root}/manifest", b"first")
    proxy.requests.clear()
    assert files.read_current(f"{root}/manifest").content == b"first"
    assert files.read_current(f"{root}/absent") is None
    assert [sent.method for sent in proxy.requests] == ["GET", "GET"]


@pytest.mark.parametrize("scheme", ["s3"])
def test_a_store_that_knows_no_conditions_is_written_plainly(root, proxy):
    proxy.fault = lambda request: 501 if {"if-match", "if-none-match"} & request.headers.keys() else None
    assert files.swap(f"{root}/manifest", None, b"first")
    assert files.swap(f"{root}/manifest", None, b"second")
    assert files.read_bytes(f"{root}/manifest") == b"second"


@ENFORCING
def test_a_write_whose_answer_is_lost_does_not_lose_to_itself(root, proxy):
    path = f"{root}/manifest"
    proxy.spoil_next(CUT_AFTER, when=is_write)
    assert files.swap(path, None, b"first")
    proxy.spoil_next(CUT_AFTER, when=is_write)
    assert files.withdraw(path, files.read_current(path), b"remains")
    assert len(list(filter(is_write, proxy.requests))) == 4


def test_a_rename_whose_source_is_gone_says_so_and_keeps_the_target(root):
    files.write_bytes(f"{root}/target", b"kept")
    with pytest.raises(StorageError) as raised:
        files.rename([(f"{root}/gone", f"{root}/target")])
    assert isinstance(raised.value.__cause__, FileNotFoundError)
    assert files.read_bytes(f"{root}/target") == b"kept"


def test_one_folder_is_listed_without_what_lies_deeper(root, proxy, tmp_path):
    for folder in f"{root}/day[1]", str(tmp_path):
        for name in "a.json", "bb.json", "a/deep.json":
            files.write_bytes(f"{folder}/{name}", name.encode())
        assert {name: file.size for name, file in files.files_in(folder).items()} == {"a.json": 6, "bb.json": 7}
        assert files.files_in(folder)["a.json"] == files.stat(f"{folder}/a.json")
        assert files.files_in(f"{folder}/absent") == {}
    assert len(files.match(f"{root}/day[[]1]/*.json")) == 2
    proxy.requests.clear()
    files.files_in(root)
    files.match(f"{root}/*.json")
    assert [sent.query.get("delimiter") for sent in proxy.requests if "prefix" in sent.query] == ["/", "/"]
