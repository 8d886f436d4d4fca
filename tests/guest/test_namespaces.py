"""Run as root in the guest: the launcher in a PID namespace."""

NEW_PIDS = ["unshare", "--pid", "--fork", "--mount-proc"]


def test_as_pid_1_it_reaps_orphans_and_exits_128_plus_the_signal(box):
    script = """
        echo $PPID; orphan=$(true & echo $!)
        while [ -e /proc/$orphan ]; do sleep 0.05; done
        kill -TERM $$
    """
    assert box.dunnage("sh", "-c", script, under=NEW_PIDS, status=143).stdout == "1\n"


def test_record_inherited_from_another_pid_namespace_is_ignored(box):
    assert box.dunnage("--cpus", 1, *NEW_PIDS, "nproc").stdout == "1\n"
    assert box.report().ids == []


def test_as_pid_1_it_gives_the_commands_signal_back(box):
    script = "kill -TERM 1; exec sleep 100"
    box.dunnage("sh", "-c", script, under=NEW_PIDS, status=143)
