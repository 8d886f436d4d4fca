"""What the rescue of shared memory costs."""

import subprocess
from statistics import median

from figures import in_turns, show
from harness import PYPI_PYTHON, ROOT
from shm import Mount

# Many short epochs in turns, since the machine's speed drifts within seconds.
EPOCHS = """if True:
    import sys, loader
    for _ in sys.stdin:
        print(loader.load("fork", "file_descriptor", 24, 24)["batches_per_second"], flush=True)
"""


def dataloader(box):
    """a DataLoader of 24 MiB batches, in batches/s against a 2 GiB /dev/shm without dunnage"""
    small, large = Mount(box), Mount(box, 2048)

    def variant(*words):
        env = {"PYTHONPATH": ROOT / "examples"}
        job = box.start(*words, PYPI_PYTHON, "-B", "-c", EPOCHS, env=env, stdin=subprocess.PIPE)

        def measure():
            print(file=job.stdin, flush=True)
            return float(job.stdout.readline())

        measure()
        return measure

    variants = {
        "plain": variant(*large.enter),
        "on 64 MiB": variant(*small.enter, box.command),
        "on 2 GiB": variant(*large.enter, box.command),
        "on 2 GiB, without dunnage again": variant(*large.enter),
    }
    rates = in_turns(variants, 61)
    for name, target in zip(list(variants)[1:], (0.95, 0.98, None), strict=True):
        ratio = median(a / b for a, b in zip(rates[name], rates["plain"], strict=True))
        show(name, ratio, "times", f"of {median(rates['plain']):.0f}", at_least=target)


def churn(box):
    """100,000 segments rescued and dropped: the last three tenths against the first three"""
    ran = box.dunnage(box.probes / "shm_churn", 100_000, under=Mount(box).enter)
    rows = [list(map(int, line.split())) for line in ran.stdout.splitlines()]
    for column, name, unit, scale in (
        (0, "time for each", "us", 1000),
        (1, "the job's memory", "KiB", 1),
        (3, "the launcher's memory", "KiB", 1),
    ):
        first, last = (median(row[column] for row in part) for part in (rows[:3], rows[-3:]))
        show(name, last / first, "times", f"{last / scale:.0f} {unit}", at_most=1.2)
    show("the launcher's descriptors, at most", max(row[4] for row in rows), "")


SECTIONS = [dataloader, churn]
