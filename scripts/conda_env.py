"""Make an environment from conda-forge, on a machine that has pip and no conda.

usage: conda_env.py PACKAGE_CACHE PREFIX SPEC...
"""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def make(package_cache: Path, prefix: Path, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=package_cache, show_progress=False)


if __name__ == "__main__":
    asyncio.run(make(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
