"""Runs train_recommender.py, and writes down each batch that its model gets.

watched_training.py LOG STEPS_BEFORE_THE_CRASH ARGUMENT...
"""

import json
import os
import runpy
import signal
import sys
from pathlib import Path

import torch

log, steps, *arguments = sys.argv[1:]
seen = []


def watch(module, inputs):
    if type(module).__name__ != "TwoTowers":
        return
    if len(seen) == int(steps):
        os.killpg(0, signal.SIGKILL)  # This rank and its loader's workers, which have a session of their own.
    (batch,) = inputs
    histories = batch["history"].values.tensor_split(batch["history"].offsets[1:])
    columns = batch["user_id"], batch["item"], batch["click"], histories
    seen.append([[value.tolist() for value in row] for row in zip(*columns, strict=True)])
    Path(log).write_text(json.dumps(seen))


torch.nn.modules.module.register_module_forward_pre_hook(watch)
sys.argv[1:] = arguments
runpy.run_path(str(Path(__file__).parents[2] / "pipelines/train_recommender.py"), run_name="__main__")
