"""A scratch on disk: larger than memory, held by a watchdog, and gone with its job."""
import os
import signal

import pytest

from harness import WATCHDOG, said
from projects import PROJECT, host, served_by
from scene import files_in, only_line, running, with_own_mounts
from trees import snapshot

FILL = "for n in $(seq 40); do head -c 4M /dev/zero > {}; sleep 0.05; done; sleep 20"


@pytest.mark.parametrize("flags", [[PROJECT], ["--disk=2G"], ["--scratch=disk"]])
def test_a_job_writes_more_than_its_memory(cordon, flags):
    script = "head -c 100M /dev/zero > /tmp/a && head -c 100M /dev/zero > ~/b"
    result = cordon.sh(script, "--memory=64M", *flags)
    assert (result.returncode, said(result)) == (0, [])
    assert served_by(cordon, "/tmp") == "disk"
    assert cordon.sh(script, "--memory=64M", *flags, "--scratch=memory").returncode == 137


def test_the_watchdog_is_said_aloud_and_strict_does_without_it(cordon):
    assert WATCHDOG in cordon.sh("true", PROJECT).stderr
    assert WATCHDOG not in cordon.sh("true", PROJECT).stderr
    record = cordon.record()
    assert record["limits"]["disk"]["enforced_by"] == "watchdog"
    assert any(WATCHDOG in weakness for weakness in record["runtime"]["weaknesses"])
    assert cordon.sh("true", "--scratch=disk", "--strict").returncode == 125
    for place in "disk", "memory":
        cordon.sh("true", f"--scratch={place}", "--disk=1G", "--memory=2G")
    assert len({each["plan_digest"] for each in cordon.records()[-2:]}) == 2
    cordon.sh("true", PROJECT, "--strict")
    assert cordon.record()["limits"]["disk"]["enforced_by"] == "tmpfs"


@pytest.mark.parametrize("script", [
    FILL.format("$n"),
    "mkdir /tmp/x; chmod 300 /tmp/x; " + FILL.format("/tmp/x/$n"),
    "for n in $(seq 40); do (exec 3> $n; rm $n; head -c 4M /dev/zero >&3; sleep 20) & done; wait",
], ids=["plain", "closed folder", "nameless"])
def test_the_watchdog_stops_a_job_past_its_disk_limit_and_its_work_waits(cordon, script):
    result = cordon.sh(f"echo 1 > work; {script}", PROJECT, "--disk=20M")
    assert result.returncode == 137 and "disk limit (20M)" in said(result)[0]
    assert files_in(cordon.folder) == [] and not list(cordon.state.glob("scratch/*"))
    assert cordon("apply", "--keep=work").returncode == 0 and files_in(cordon.folder) == ["work"]


def test_the_watchdog_counts_files_too(caller):
    result = caller.sh("seq 900 | xargs touch; sleep 20", "--scratch=disk", "--inodes=200")
    assert result.returncode == 137 and "inodes limit" in only_line(result)


def test_a_job_that_fills_the_disk_is_stopped_and_loses_nothing(cordon):
    script = """export CORDON_STATE=$PWD/state; cd project
        "$0" run --project . --review -- sh -c 'echo 1 > work; yes | head -c 200M > big; sleep 20'
        "$0" release --job "$("$0" changes | grep -o '^20[^ ]*')" ../other > /dev/null; cd ../other
        cat work; tr -d 'y\\n' < big | wc -c; du -m big"""
    result = with_own_mounts(cordon, "mkdir state project; "
                             "mount -t tmpfs -o size=100m,mode=700 small state", script)
    assert "the disk that it writes to has only" in said(result)[0]
    assert "lost" not in result.stderr
    work, others, size, _ = result.stdout.split()
    assert (work, others) == ("1", "0") and int(size) > 50


WITH_A_DISK = pytest.mark.parametrize(
    "boundary", ["native", pytest.param("gvisor", marks=pytest.mark.needs("gvisor"))])


@WITH_A_DISK
@pytest.mark.parametrize("fill", ["yes > /tmp/big", "seq 9000 | (cd /tmp; xargs touch)"])
def test_a_job_that_ends_silently_on_a_full_disk_changes_nothing(cordon, fill, boundary):
    script = f"""export CORDON_STATE=$PWD/state; cd project; echo whole > table
        "$0" run --project . --isolation {boundary} -- \\
            sh -c 'exec 2> /dev/null; echo half > table; {fill}; true'
        cat table; "$0" apply > /dev/null; cat table"""
    result = with_own_mounts(cordon, "mkdir state project; mount -t tmpfs "
                             "-o size=4m,nr_inodes=300,mode=700 small state", script)
    assert result.stdout == "whole\nhalf\n", result.stderr


@pytest.mark.needs("strace")
@WITH_A_DISK
def test_a_job_that_fills_the_disk_before_the_first_look_at_it_loses_nothing(cordon, boundary):
    script = f"""export CORDON_STATE=$PWD/state; cd project; echo whole > table
        strace -o /dev/null -e fstatfs -e inject=fstatfs:delay_enter=700ms \\
            "$0" run --project . --isolation {boundary} -- sh -c 'echo half > table; yes > /tmp/big'
        cat table; "$0" apply > /dev/null; cat table"""
    result = with_own_mounts(cordon, "mkdir state project; "
                             "mount -t tmpfs -o size=4m,mode=700 small state", script)
    assert result.stdout == "whole\nhalf\n", result.stderr


def test_the_work_of_a_killed_supervisor_waits_and_its_scratch_is_removed(cordon):
    for name in "kept", "edited", "gone/file", ".npmrc", "gone/.env":
        cordon.write(name, "old\n")
    before = snapshot(cordon.folder)
    script = "echo new > edited; rm -r gone; cp kept made; mkdir -m 0 /tmp/closed; echo ready; cat"
    with running(cordon, script, PROJECT) as process:
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
    assert "kept the work of job" in only_line(cordon.sh("true"))
    assert not list(cordon.state.glob("scratch/*")) and snapshot(cordon.folder) == before
    assert cordon("apply").returncode == 0
    assert files_in(cordon.folder) == [".npmrc", "edited", "gone/.env", "kept", "made"]
    assert host(cordon, "cat edited") == "new\n"


def test_work_that_cannot_be_kept_stays_until_it_can(cordon):
    small = {"env": {"CORDON_KEEP_SIZE": "1M"}}
    result = cordon.sh("echo 1 > small; yes | head -c 3M > big", PROJECT, "--review", **small)
    assert result.returncode == 125 and "run cordon gc" in result.stderr
    assert "lost" not in result.stderr
    assert cordon("gc", **small).returncode != 0
    assert cordon("gc").returncode == 0 and not list(cordon.state.glob("scratch/*"))
    assert cordon("apply").returncode == 0 and host(cordon, "cat * | wc -c") == f"{3 * 2**20 + 2}\n"
