"""The newest headers that we promise to build with, and the oldest loader to run under."""

import pytest
from abi import abi_faults, build_library
from harness import CACHE, ROOT


def sysroot(version):
    return CACHE / f"glibc-{version}/x86_64-conda-linux-gnu/sysroot"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_library_built_against_glibc_2_39_keeps_the_abi(box, compiler):
    root = sysroot("2.39")
    headers = f"--sysroot={root} -idirafter /usr/include -D_FORTIFY_SOURCE=3"
    minor = box.run(
        compiler, *headers.split(), "-E", "-dM", "-include", "stdio.h", "-xc", "/dev/null"
    )
    assert "#define __GLIBC_MINOR__ 39" in minor.stdout
    linking = f"--sysroot={root} -B{root}/usr/lib64 -L{root}/usr/lib64 -L/usr/lib/x86_64-linux-gnu"
    library = build_library(box, f"CC={compiler}", f"CPPFLAGS={headers}", f"LDFLAGS={linking}")
    assert abi_faults(library) == []


@pytest.mark.parametrize("probe", ["fork_and_reenter", "pending_errors"])
def test_library_works_under_glibc_2_17(box, data, probe):
    root = sysroot("2.17")
    old = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{root}/lib64"]
    old += [f"-Wl,--dynamic-linker={root}/lib64/ld-2.17.so,--disable-new-dtags,-rpath={root}/lib64"]
    source = ROOT / f"tests/probes/{probe}.c"
    box.run("gcc", "-D_GNU_SOURCE", "-w", *old, source, "-pthread", "-ldl", "-o", probe)
    loaded = box.run(f"./{probe}", env={"LD_TRACE_LOADED_OBJECTS": 1}).stdout
    assert f"{root}/lib64/libc.so.6" in loaded
    box.dunnage("--cpus", 1, "--reads", "direct", f"./{probe}")
    assert {"cpu-clamped", "read-direct"} <= set(box.report().ids)
