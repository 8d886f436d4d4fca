"""Direct reads: when they happen, and that the job cannot tell."""

import errno
import os

import pytest
from harness import MIB, NOBODY, PYTHON, cached_share, needs_root, warm


@pytest.fixture(params=["io_uring", "pread"])
def engine(request, box, data):
    if request.param == "pread":
        box.env["DUNNAGE_IO_URING"] = "off"
    elif box.run(box.probes / "has_io_uring").stdout != "yes\n":
        pytest.skip("needs io_uring")
    return request.param


def direct(box, probe, *words, **options):
    """Runs a probe with direct reads forced on. Returns what it printed, and their evidence."""
    ran = box.dunnage("--reads", "direct", box.probes / probe, *words, **options)
    return ran.stdout, box.report().evidence("read-direct")


def refusing(box, error, calls):
    return [box.probes / "refuse", error, calls]


def test_cold_file_is_read_direct_and_stays_out_of_the_cache(box, data, engine):
    ran = box.dunnage(box.probes / "read_all")
    assert cached_share(data) < 0.02
    assert ran.stderr.count("\n") == 1 and f"by O_DIRECT through {engine}" in ran.stderr
    evidence = box.report().evidence("read-direct")
    assert (evidence["bytes"], evidence["count"]) == (data.stat().st_size, 9)
    assert (evidence["engine"], evidence["files"]) == (engine, [str(data)])


def test_library_alone_reads_direct(box, data):
    assert box.alone(box.probes / "read_all").stderr == ""
    assert cached_share(data) < 0.02
    assert box.report().evidence("read-direct")["bytes"] == data.stat().st_size


@pytest.mark.parametrize("reads", ["auto", "direct"])
def test_warm_file_stays_buffered(box, data, reads):
    warm(data)
    box.dunnage("--reads", reads, box.probes / "read_all")
    assert "read-direct" not in box.report().ids and cached_share(data) > 0.98


@pytest.mark.parametrize(
    "env, mib",
    [({"DUNNAGE_READS": "off"}, 32), ({"LOCAL_WORLD_SIZE": 2}, 32), ({}, 1)],
    ids=["off", "shared-by-ranks", "small-reads"],
)
def test_cold_file_is_left_to_the_cache(box, data, env, mib):
    box.dunnage(box.probes / "read_all", mib, env=env)
    assert "read-direct" not in box.report().ids and cached_share(data) > 0.98


def test_small_file_is_left_to_the_cache(box, disk):
    os.truncate(box.write("small", ""), 64 * MIB)
    box.dunnage(PYTHON, "-c", "open('small', 'rb').read()")
    assert "read-direct" not in box.report().ids and cached_share(box.folder / "small") > 0.98


def test_any_offset_length_and_alignment(box, engine):
    large_reads, evidence = direct(box, "read_anywhere")
    assert int(large_reads) > 60 and evidence["engine"] == engine
    # A short read at the end of the file is buffered, and its readahead may warm the next.
    assert evidence["count"] >= int(large_reads) - 5


@pytest.mark.parametrize(
    "probe",
    [
        "read_bad_page",
        "read_keeps_lease",
        "read_keeps_lock",
        "read_leaves_no_trace",
        "read_shared_offset",
    ],
)
def test_job_cannot_tell(box, engine, probe):
    assert direct(box, probe)[1]["engine"] == engine


def test_holes_and_unwritten_bytes_are_seen(box, engine):
    assert direct(box, "read_sees_writes", env={"DATA": "new"})[1]["count"] == 1


@needs_root
def test_read_works_after_a_privilege_drop(box, data, engine):
    data.chmod(0o600)
    assert direct(box, "read_after_privilege_drop")[1]["count"] == 1


@needs_root
def test_normal_user_tells_cold_from_warm_in_roots_file(box, data):
    assert direct(box, "read_all", **NOBODY)[1]["bytes"] == data.stat().st_size
    assert cached_share(data) < 0.02
    warm(data)
    box.dunnage("--reads", "direct", box.probes / "read_all", **NOBODY)
    assert "read-direct" not in box.report().ids


def test_memory_is_bounded_with_many_threads(box, engine):
    output, evidence = direct(box, "read_memory")
    _, added_kib, left_kib = map(int, output.split())
    assert evidence["count"] == 32
    assert added_kib <= 16 * 1024 and left_kib <= 1024


@pytest.mark.parametrize("call", ["io_uring_setup", "io_uring_enter"])
@pytest.mark.parametrize("error", [errno.EPERM, errno.ENOSYS])
def test_pread_stands_in_where_io_uring_is_refused(box, data, error, call):
    under = refusing(box, error, call)
    ran = box.dunnage("--reads", "direct", box.probes / "read_all", under=under)
    assert "io-uring-blocked" not in ran.stderr and cached_share(data) < 0.02
    report = box.report()
    assert report.evidence("read-direct")["engine"] == "pread"
    note = report.finding("io-uring-blocked")
    assert (note["severity"], note["cause"]) == ("note", "seccomp")
    assert note["evidence"] == {"count": 1, "errno": error}


def test_io_uring_off_survives_a_filter_that_kills(box, data):
    under = refusing(box, "kill", "io_uring_setup")
    _, evidence = direct(box, "read_all", under=under, env={"DUNNAGE_IO_URING": "off"})
    assert evidence["engine"] == "pread" and "io-uring-blocked" not in box.report().ids


def test_locks_survive_on_a_kernel_without_close_range(box, engine):
    under = refusing(box, errno.ENOSYS, "close_range")
    assert direct(box, "read_keeps_lock", under=under)[1]["count"] == 1


def test_cold_is_told_without_mincore(box, data):
    direct(box, "read_all", under=refusing(box, errno.EPERM, "mincore"))
    assert cached_share(data) < 0.02


@pytest.mark.parametrize("call", ["clone", "madvise"])
def test_real_call_finishes_when_our_path_fails(box, data, call):
    box.alone(*refusing(box, errno.EPERM, call), box.probes / "read_all")
    assert cached_share(data) > 0.98
