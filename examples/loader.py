"""A DataLoader whose batches do not fit a small /dev/shm. Prints a checksum and its speed."""

import argparse
import json
import time

import torch
from torch.utils.data import DataLoader, Dataset


class Images(Dataset):  # type: ignore[misc]
    def __init__(self, count: int, strategy: str) -> None:
        self.count = count
        self.strategy = strategy

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        # A spawned worker does not inherit it.
        torch.multiprocessing.set_sharing_strategy(self.strategy)
        return torch.full((1 << 18,), float(index % 251)), index  # 1 MiB


def load(start: str, strategy: str, batch_mib: int, batches: int) -> dict[str, float]:
    torch.multiprocessing.set_sharing_strategy(strategy)
    images = Images(batch_mib * batches, strategy)
    loader = DataLoader(images, batch_mib, num_workers=2, multiprocessing_context=start)
    checksum = 0
    arrivals = []
    for batch, indices in loader:
        checksum += int((batch[:, ::1024].sum(1).long() * indices).sum())
        arrivals.append(time.perf_counter())
    return {
        "checksum": checksum,
        "batches_per_second": (batches - 1) / (arrivals[-1] - arrivals[0]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", default="fork")
    parser.add_argument("--strategy", default="file_descriptor")
    parser.add_argument("--batch-mib", type=int, default=24)
    parser.add_argument("--batches", type=int, default=100)
    print(json.dumps(load(**vars(parser.parse_args()))), flush=True)
