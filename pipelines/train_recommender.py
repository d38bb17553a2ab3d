"""Trains a two-tower model on any number of ranks. Run again after a crash, it goes on from its checkpoint.

beam-features run pipelines/recommender.yaml
torchrun --nproc-per-node 2 pipelines/train_recommender.py out/recommender/train out/towers.pt
"""

import argparse
import os

import torch
import torch.distributed as dist

import beam_features as bf

SIZE = 64
WIDTH = 16
SAVE_EVERY = 5


class TwoTowers(torch.nn.Module):
    def __init__(self, id_counts):
        super().__init__()
        self.users = torch.nn.Embedding(id_counts["user_id"], WIDTH)
        self.items = torch.nn.Embedding(id_counts["item"], WIDTH)  # Histories have the same ids.
        for table in self.users, self.items:
            torch.nn.init.normal_(table.weight, std=0.1)

    def forward(self, batch):
        history = batch["history"]
        taste = torch.nn.functional.embedding_bag(history.values, self.items.weight, history.offsets)
        user = self.users(batch["user_id"]) + taste
        return (user * self.items(batch["item"])).sum(1)


def main(folder, checkpoint, epochs, workers):
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
    else:
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)

    dataset = bf.Dataset.open(folder)
    torch.manual_seed(0)
    towers = TwoTowers(dataset.id_counts)
    optimizer = torch.optim.Adam(towers.parameters(), lr=0.02)
    start = 0
    if os.path.exists(checkpoint):
        saved = torch.load(checkpoint, weights_only=True)
        towers.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        start = saved["step"]  # This is all that the data needs.
    model = torch.nn.parallel.DistributedDataParallel(towers)

    batches = dataset.global_batches(SIZE, seed=1, epochs=epochs, start=start).parse(lists="ragged")
    loader = torch.utils.data.DataLoader(batches.to_torch(), batch_size=None, num_workers=workers)
    for step, batch in enumerate(loader, start):
        losses = torch.nn.functional.binary_cross_entropy_with_logits(
            model(batch), batch["click"].float(), reduction="none"
        )
        part = losses.sum() / SIZE  # This rank's part of the global batch's mean.
        optimizer.zero_grad()
        (part * dist.get_world_size()).backward()  # The ranks' gradients are averaged, and should be added.
        optimizer.step()

        loss = part.detach()
        dist.all_reduce(loss)
        if dist.get_rank() == 0:
            print(f"step {step}: loss {loss:.6f}", flush=True)
            if (step + 1) % SAVE_EVERY == 0:
                state = {"model": towers.state_dict(), "optimizer": optimizer.state_dict(), "step": step + 1}
                torch.save(state, f"{checkpoint}.draft")
                os.replace(f"{checkpoint}.draft", checkpoint)
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("checkpoint")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--workers", type=int, default=2)
    main(**vars(parser.parse_args()))
