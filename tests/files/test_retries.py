"""A store that throttles, fails or hangs up is asked again, a bounded number of times."""

import asyncio
import random
import time

import pytest

import beam_features as bf
from beam_features import files
from tests.proxy import CUT_AFTER, CUT_BEFORE, CUT_IN_BODY
from tests.storage.jobs import Job, read

pytestmark = pytest.mark.peers
CONTENT = random.Random(0).randbytes(600_000)


@pytest.fixture(autouse=True)
def waits(monkeypatch, endpoints):
    """The seconds for which the clients ask to sleep. They get none of them."""
    asked = []
    yield_once = asyncio.sleep
    monkeypatch.setattr(time, "sleep", asked.append)
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: asked.append(seconds) or yield_once(0))
    return asked


@pytest.mark.parametrize("fault", [429, 500, 502, 503, 504, CUT_BEFORE, CUT_AFTER])
def test_each_kind_of_request_outlasts_five_faults(root, proxy, fault):
    steps = [
        (lambda: files.write_bytes(f"{root}/a", CONTENT), None),
        (lambda: files.stat(f"{root}/a").size, len(CONTENT)),
        (lambda: files.rename([(f"{root}/a", f"{root}/b")]), None),
        (lambda: list(files.walk(root)), ["b"]),
        (lambda: files.read_current(f"{root}/b").content == CONTENT, True),
        (lambda: files.swap(f"{root}/c", None, b"new"), True),
        (lambda: files.delete([f"{root}/b"]), None),
    ]
    for step, expected in steps:
        waiting = proxy.spoil_next(*[fault] * 5)
        assert step() == expected
        assert not waiting
    assert list(files.walk(root)) == ["c"]


def tries_of(scheme, fault):
    return 3 if (scheme, fault) == ("azfs", CUT_IN_BODY) else 6


def test_an_answer_that_is_cut_in_the_middle_is_asked_for_again(root, scheme, proxy):
    files.write_bytes(f"{root}/a", CONTENT)
    with files.open_read(f"{root}/a") as file:
        steps = [
            (file.read, CONTENT),
            (lambda: files.read_current(f"{root}/a").content, CONTENT),
            (lambda: list(files.walk(root)), ["a"]),
        ]
        for step, expected in steps:
            waiting = proxy.spoil_next(*[CUT_IN_BODY] * (tries_of(scheme, CUT_IN_BODY) - 1))
            assert step() == expected
            assert not waiting


@pytest.mark.parametrize("fault", [429, 503, CUT_IN_BODY])
def test_a_fault_that_lasts_is_an_error_within_the_bound(root, scheme, proxy, waits, fault):
    files.write_bytes(f"{root}/a", CONTENT)
    proxy.requests.clear()
    waits.clear()
    proxy.fault = lambda _: fault
    cause = "cannot read" if fault == CUT_IN_BODY else "the store kept answering"
    with pytest.raises(bf.StorageError, match=f"{root}/a: .*{cause}"):
        files.read_current(f"{root}/a")
    assert len(proxy.requests) == tries_of(scheme, fault)
    assert len([seconds for seconds in waits if seconds]) >= len(proxy.requests) - 1
    assert sum(waits) <= 36


def test_a_refusal_is_not_asked_for_again(root, proxy):
    proxy.fault = lambda _: 403
    with pytest.raises(bf.StorageError, match="access was refused"):
        files.walk(root)
    assert len(proxy.requests) == 1


def test_a_data_set_is_saved_and_read_whole_while_one_request_in_four_fails(root, proxy):
    chance = random.Random(1)
    failed = set()

    def fault(request):
        """No two tries in a row, so that the order of threads cannot use up a request's tries."""
        same = (request.method, request.path, str(request.query))
        if same in failed or chance.random() > 0.25:
            return failed.discard(same)
        failed.add(same)
        return chance.choice([429, 500, 503, CUT_BEFORE, CUT_AFTER, CUT_IN_BODY])

    proxy.fault = fault
    Job("new", 3).run(root)
    assert read(root) == Job("new").records()
