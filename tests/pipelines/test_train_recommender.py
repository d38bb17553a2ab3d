"""Real ranks, over gloo on loopback."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from beam_features.cli import main
from tests.conftest import ROOT
from tests.dataset.folders import joined
from tests.servers import free_ports

NEVER = -1


def train(data, checkpoint, ranks, workers, crash_after=NEVER):
    """Gives the loss of each step, each step's rows over all ranks, and the ranks' exit codes."""
    (port,) = free_ports(1)
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": str(ranks), "GLOO_SOCKET_IFNAME": "lo"}
    logs = [checkpoint.with_suffix(f".{rank}.json") for rank in range(ranks)]
    script = Path(__file__).with_name("watched_training.py")
    processes = [
        subprocess.Popen(
            [sys.executable, script, log, str(crash_after), data, checkpoint, f"--workers={workers}"],
            env=os.environ | group | {"RANK": str(rank), "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        for rank, log in enumerate(logs)
    ]
    try:
        printed, *_ = [process.communicate(timeout=300)[0] for process in processes]
    finally:
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    losses = [float(line.split()[-1]) for line in printed.splitlines() if line.startswith("step ")]
    batches = [joined(slices) for slices in zip(*(json.loads(log.read_text()) for log in logs), strict=True)]
    return losses, batches, [process.returncode for process in processes]


@pytest.mark.peers
def test_two_ranks_that_are_killed_in_mid_epoch_are_resumed_by_one(tmp_path):
    pytest.importorskip("torch", reason="PyTorch is not installed; run `make peers`")
    data = tmp_path / "blocks"
    for command in (
        ["run", ROOT / "pipelines/recommender.yaml", "--output", tmp_path / "out"],
        ["convert", tmp_path / "out/train", data, "--num-shards", 80],  # So many blocks are read in lanes.
    ):
        result = CliRunner().invoke(main, list(map(str, command)))
        assert result.exit_code == 0, result.output

    losses, batches, codes = train(data, tmp_path / "unbroken.pt", ranks=1, workers=0)
    assert (len(losses), codes) == (4 * (831 // 64), [0])
    assert losses[-1] < 0.7 * losses[0]

    early_losses, early, codes = train(data, tmp_path / "broken.pt", ranks=2, workers=2, crash_after=17)
    assert codes == [-signal.SIGKILL] * 2
    assert early == batches[:17]
    assert early_losses == pytest.approx(losses[:17], abs=1e-5)

    late_losses, late, codes = train(data, tmp_path / "broken.pt", ranks=1, workers=2)
    assert codes == [0]
    assert late == batches[15:]
    assert late_losses == pytest.approx(losses[15:], abs=1e-5)
