"""Make an environment from conda-forge, on a machine that has pip and no conda.

usage: conda_env.py PACKAGE_CACHE PREFIX [--no-deps] SPEC...
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import MatchSpec, VirtualPackage, install, solve


async def make(package_cache: Path, prefix: Path, words: list[str]) -> None:
    specs = [word for word in words if word != "--no-deps"]
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    if specs != words:
        records = [one for one in records if any(MatchSpec(spec).matches(one) for spec in specs)]
    await install(records, prefix, cache_dir=package_cache, show_progress=False)


if __name__ == "__main__":
    asyncio.run(make(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
