"""What the library does while verbs move data. This runs in the guest, on soft-RoCE."""

from figures import show


def verbs(box):
    """entries into the library for each message that is posted, received and polled for"""
    messages, entries, writes = map(int, box.dunnage(box.probes / "rdma/data_path").stdout.split())
    detail = f"and {writes / messages:.0f} write(), which is soft-RoCE's doorbell"
    show("verbs", entries / messages, "calls", detail, at_most=0)


SECTIONS = [verbs]
