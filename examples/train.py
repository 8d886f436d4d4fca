"""Load a checkpoint and train a small network with PyTorch. It knows nothing of dunnage.

The first run writes the checkpoint, 1 GiB unless told otherwise, and leaves it out of the page
cache, as if another job had written it.
"""

import argparse
import json
import os
import time
from pathlib import Path

import torch

TENSOR_MIB = 32


def make_model() -> torch.nn.Module:
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Linear(256, 512),
        torch.nn.ReLU(),
        torch.nn.Linear(512, 512),
        torch.nn.ReLU(),
        torch.nn.Linear(512, 10),
    )


def write_checkpoint(path: Path, mib: int) -> None:
    model = make_model()
    tables = [torch.rand(TENSOR_MIB << 18) for _ in range(mib // TENSOR_MIB)]
    with path.open("wb") as file:
        torch.save({"model": model.state_dict(), "tables": tables}, file)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def train(model: torch.nn.Module, steps: int) -> float:
    inputs, labels = torch.randn(64, 256), torch.randint(10, (64,))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loss = torch.zeros(())
    for _ in range(steps):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        torch.autograd.backward(loss)
        optimizer.step()
    return float(loss.detach())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--mib", type=int, default=1024, help="size of a new checkpoint")
    parser.add_argument("--steps", type=int, default=2000)
    arguments = parser.parse_args()
    if not arguments.checkpoint.exists():
        write_checkpoint(arguments.checkpoint, arguments.mib)

    start = time.perf_counter()
    checkpoint = torch.load(arguments.checkpoint)
    load_seconds = time.perf_counter() - start
    model = make_model()
    model.load_state_dict(checkpoint["model"])
    train(model, 10)  # The first steps import much of PyTorch.
    start = time.perf_counter()
    loss = train(model, arguments.steps)
    steps_per_second = arguments.steps / (time.perf_counter() - start)
    result = {
        "cpus": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "load_seconds": round(load_seconds, 3),
        "steps_per_second": round(steps_per_second, 1),
        "loss": loss,
        "checksum": sum(int(table.view(torch.int32).sum()) for table in checkpoint["tables"]),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
