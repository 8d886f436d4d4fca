"""Run one NumPy job without and with dunnage, under a quota of 1 CPU, and compare the two.

usage: demo.py DUNNAGE
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from quota import NoQuota, cpu_quota

JOB = [sys.executable, str(Path(__file__).with_name("numpy_job.py"))]


def measure(label: str, command: list[str]) -> dict[str, float]:
    print(f"\n$ {label}", flush=True)
    result: dict[str, float] = json.loads(subprocess.check_output(command))
    return result


def main(dunnage: str) -> None:
    with ExitStack() as stack:
        try:
            enter, flags = stack.enter_context(cpu_quota(1)).enter, []
            print(f"This machine has {os.cpu_count()} CPUs. The job gets a quota of 1.")
        except NoQuota as reason:
            enter, flags = [], ["--cpus", "1"]
            print(f"No quota could be made: {reason}. As root there would be one.")
            print("--cpus 1 shows the clamp, but with no quota to respect it gains no speed.")
        plain = measure("python numpy_job.py", [*enter, *JOB])
        label = " ".join(["dunnage", *flags, "python numpy_job.py"])
        tuned = measure(label, [*enter, dunnage, *flags, *JOB])
    print(f"\n{'':18}{'without':>10}{'with dunnage':>14}")
    for name in plain:
        print(f"{name:18}{plain[name]:>10}{tuned[name]:>14}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
