"""Train a small network with NumPy for some seconds. It knows nothing of dunnage.

usage: numpy_job.py [SECONDS]
"""

import json
import os
import sys
import time

import numpy as np


def train(seconds: float) -> list[float]:
    """Returns how long each step took."""
    random = np.random.default_rng(0)
    inputs = random.standard_normal((128, 256), dtype=np.float32)
    targets = np.tanh(inputs @ random.standard_normal((256, 256), dtype=np.float32) / 16)
    first, second = random.standard_normal((2, 256, 256), dtype=np.float32) / 16
    steps: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        hidden = np.tanh(inputs @ first)
        error = (hidden @ second - targets) / len(inputs)
        first -= 0.01 * inputs.T @ (error @ second.T * (1 - hidden**2))
        second -= 0.01 * hidden.T @ error
        steps.append(time.perf_counter() - start)
    return steps


if __name__ == "__main__":
    times = train(float(sys.argv[1]) if len(sys.argv) > 1 else 5)
    result = {
        "CPUs seen": os.cpu_count(),
        "threads": len(os.listdir("/proc/self/task")),
        "steps/s": round(len(times) / sum(times)),
        "p99 step, ms": round(float(np.percentile(times, 99)) * 1000, 1),
        "slowest step, ms": round(max(times) * 1000, 1),
    }
    print(json.dumps(result))
