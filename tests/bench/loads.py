"""Loading checkpoints, against the same script without dunnage."""

import json
import mmap
import subprocess
from statistics import median

from checkpoints import FILES, JOB, MAPPERS, READERS
from figures import in_turns, show
from harness import MIB, as_new, cached_share, warm

ROUNDS = 7


def steady_memory(mib=2560):
    """A virtual machine's first touch of memory that has lain free is several times slower."""
    with mmap.mmap(-1, mib * MIB, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(len(memory) // mmap.PAGESIZE)


def loader_under(box, *words):
    """Returns a function that loads a file, and returns the seconds and the share left cached."""
    server = box.start(*words, *JOB, "load", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def load(name, is_cold):
        path = box.folder / FILES[name]
        as_new(path)
        if not is_cold:
            warm(path)
        steady_memory()
        print(name, path, file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())["seconds"], cached_share(path)

    return load


def compare(loaders, name, is_cold, targets):
    """Shows each variant's speed against that of "plain". Returns their median seconds."""
    variants = {key: lambda load=load: load(name, is_cold) for key, load in loaders.items()}
    results = in_turns(variants, ROUNDS)
    times = {key: [each[0] for each in results[key]] for key in results}
    medians = {key: median(times[key]) for key in times}
    for key in list(loaders)[1:]:
        label = f"{name}, {'cold' if is_cold else 'warm'}, {key}"
        detail = f"{medians[key]:.3f} s against {medians['plain']:.3f}"
        detail += f"; best {min(times[key]):.3f} against {min(times['plain']):.3f}"
        show(label, medians["plain"] / medians[key], "times", detail, at_least=targets.get(key))
        if is_cold and key != "nocache" and name in READERS:
            show("  left cached", 100 * max(each[1] for each in results[key]), "%", at_most=2)
    return medians


def checkpoint(box):
    """torch.load of 1 GiB, in speed against plain"""
    box.run(*JOB, "write", 1024, "torch.pt")
    loaders = {
        "plain": loader_under(box),
        "dunnage": loader_under(box, box.command),
        "by pread": loader_under(box, box.command, "--io-uring", "off"),
        "nocache": loader_under(box, "nocache"),
    }
    seconds = compare(loaders, "torch.load", True, {"dunnage": 1.8})
    show("by pread, against io_uring", seconds["dunnage"] / seconds["by pread"], "times", "", 0.9)
    del loaders["by pread"], loaders["nocache"]
    compare(loaders, "torch.load", False, {"dunnage": 3})


def loaders(box):
    """every other loader, on 1 GiB, in speed against plain"""
    names = [name for name in READERS | MAPPERS if name != "torch.load"]
    box.run(*JOB, "write", 1024, *{FILES[name] for name in names})
    both = {"plain": loader_under(box), "dunnage": loader_under(box, box.command)}
    for name in names:
        for is_cold in (True, False):
            compare(both, name, is_cold, {"dunnage": 0.95})


SECTIONS = [checkpoint, loaders]
