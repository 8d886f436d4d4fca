"""Searches for a network that are hard to stage with a real NCCL, on a made-up node."""

import shutil

import pytest
from network import TWO_NODES

HEALTHY = ["list", "open", "free"]


def card(name, state="ACTIVE"):
    port = f"/sys/class/infiniband/{name}/ports/1"
    return f"mkdir -p {port}; echo '4: {state}' >{port}/state\n"


@pytest.fixture
def search(box):
    """The fake libibverbs lists one device: fake0, whose node is uverbs0."""
    fakes = box.probes / "verbs"
    nccl = shutil.copy(fakes / "search", box.folder / "libnccl.so.2")
    bare = """
        mount -t tmpfs none /sys/class; mkdir /sys/class/infiniband_verbs
        mount -t tmpfs none /dev; mkdir /dev/infiniband; touch /dev/infiniband/uverbs0
    """

    def run(*steps, scene=None, **env):
        under = ["unshare", "--net", *box.in_own_mounts(bare + (scene or card("fake0")))]
        box.dunnage(nccl, *steps, under=under, env={"LD_LIBRARY_PATH": fakes, **env})
        return box.report()

    return run


@pytest.mark.parametrize("env", [{}, {"NCCL_NET": "IB"}], ids=len)
def test_sockets_for_one_sided_calls_are_no_fallback(box, search, env):
    """NCCL 2.32 starts them beside a working transport, if GDRCopy is there."""
    gdrcopy = box.compile("void gdr_open(void) {}", "-shared", name="libgdrapi.so")
    assert search(*HEALTHY, "sockets", LD_PRELOAD=gdrcopy, **TWO_NODES, **env).ids == ["rdma-used"]
    report = search("sockets", LD_PRELOAD=gdrcopy, NCCL_IB_DISABLE=1, **TWO_NODES)
    assert report.finding("tcp-fallback")["cause"] == "disabled"


def test_second_look_at_the_devices_is_no_fallback(search):
    assert search(*HEALTHY, "list", "free", **TWO_NODES).ids == ["rdma-used"]
