"""However a job ends, nothing of it stays, and the record says what was seen."""
import contextlib
import json
import os
import signal
import subprocess

import pytest

from harness import said, wait_for
from scene import WAIT, Sleeper, cgroups_of, finish, leases, running

CHECKS = ["processes", "cgroups", "mounts", "network", "credentials", "writable_layer"]


def daemons(sleeper):
    """Three processes, which a signal to the job's group or to its command would not end."""
    return f"trap '' HUP TERM INT; ({sleeper} &); (setsid {sleeper} &); {sleeper} & " \
           "trap - HUP TERM INT; echo litter | tee file /tmp/file > /dev/shm/file;"


def wait_for_daemons(sleeper):
    wait_for(lambda: len(sleeper.pids()) == 3)


@contextlib.contextmanager
def holding(cordon, path):
    """A process of the caller's that has `path` open."""
    command = ["sh", "-ec", f"exec 3< {path}; {WAIT}"]
    with subprocess.Popen(command, **cordon.options(stdin=subprocess.PIPE)) as holder:
        assert holder.stdout.readline() == "ready\n", holder.stderr.read()
        yield


def assert_gone(cordon, record, sleeper):
    checks = record["cleanup"]["checks"]
    assert [(check["name"], check["verdict"]) for check in checks] == \
        [(name, "pass") for name in CHECKS]
    assert all(check["observed"] for check in checks) and record["cleanup"]["verdict"] == "pass"
    assert (sleeper.pids(), cgroups_of(record["id"]), leases(cordon)) == ([], [], [])


@pytest.mark.parametrize("ending, status", [("exit", 0), ("kill -KILL $$", 137),
                                            ("head -c 2K /dev/zero; wait", 137)],
                         ids=["normal", "crash", "limit"])
def test_daemons_end_with_the_job(cordon, ending, status):
    sleeper = Sleeper()
    with running(cordon, f"{daemons(sleeper)} {WAIT}; {ending}", "--output", "1K") as job:
        wait_for_daemons(sleeper)
        assert finish(job).returncode == status
    assert_gone(cordon, cordon.record(), sleeper)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP],
                         ids=lambda number: number.name)
def test_a_signal_to_cordon_ends_everything(cordon, number):
    sleeper = Sleeper()
    with running(cordon, f"{daemons(sleeper)} echo ready; exec cat") as job:
        wait_for_daemons(sleeper)
        job.send_signal(number)
        assert job.wait(30) == 128 + number
    assert_gone(cordon, cordon.record(), sleeper)


@pytest.mark.everywhere
def test_a_job_may_act_on_the_signal_first(cordon):
    script = "trap 'echo saved > file; exit 5' TERM; echo ready; sleep 50 & wait"
    with running(cordon, script, "--out", "out") as job:
        job.terminate()
        assert job.wait(cordon.patience) == 5
    assert (cordon.folder / "out/file").read_text() == "saved\n"


@pytest.mark.everywhere
def test_a_job_that_ignores_the_signal_is_killed(cordon):
    sleeper = Sleeper()
    with running(cordon, f"trap '' TERM; echo ready; {sleeper}") as job:
        job.terminate()
        assert job.wait(cordon.patience) == 143
    assert cordon.record()["outcome"]["status"] == "killed"
    assert_gone(cordon, cordon.record(), sleeper)


@pytest.mark.parametrize("reaper", [["gc"], ["run", "true"]], ids=["gc", "next-run"])
def test_a_job_dies_with_a_killed_cordon_and_its_record_is_closed_later(cordon, reaper):
    sleeper = Sleeper()
    with running(cordon, f"{daemons(sleeper)} echo ready; wait") as job:
        wait_for_daemons(sleeper)
        job.kill()
        job.wait()
        wait_for(lambda: not sleeper.pids())
    orphan, = json.loads(cordon("ps", "--json").stdout)["jobs"]
    assert (orphan["status"], cordon.records()) == ("orphaned", [])
    result = cordon(*reaper)
    assert (result.returncode, said(result)) == (0, [])
    record = cordon.records()[0]
    assert (record["id"], record["outcome"]["status"]) == (orphan["id"], "killed")
    assert record["usage"]["cpu_ms"] is None
    assert_gone(cordon, record, sleeper)


def test_gc_leaves_a_running_job_alone(cordon):
    with running(cordon, f"{WAIT}; echo alive") as job:
        assert json.loads(cordon("gc", "--json").stdout)["reaped"] == []
        assert finish(job).stdout == "alive\n"


@pytest.mark.everywhere
def test_a_job_finds_nothing_of_the_one_before(cordon):
    folders = '/workspace /tmp /var/tmp /dev/shm "$HOME"'
    look = f"find {folders} -name litter | wc -l"
    assert cordon.sh(f"for f in {folders}; do touch $f/litter; done; {look}").stdout == "5\n"
    assert cordon.sh(look).stdout == "0\n"


@pytest.mark.parametrize("kind, check", [("net", "network"), ("mnt", "mounts")])
@pytest.mark.parametrize("prover", ["run", "gc"])
def test_the_proof_fails_while_a_namespace_is_held(cordon, kind, check, prover):
    if prover == "gc" and [int(part) for part in os.uname().release.split(".")[:2]] < [6, 18]:
        pytest.skip("gc tells a descriptor's namespace from a newer one by its file handle")
    sleeper = Sleeper()
    with running(cordon, f"{sleeper} & {WAIT}") as job:
        path = f"/proc/{wait_for(sleeper.pids)[0]}/ns/{kind}"
        with holding(cordon, path):
            if prover == "run":
                result = finish(job)
                assert result.returncode == 125 and "cannot prove" in said(result)[0]
            else:
                job.kill()
                job.wait()
                assert cordon("gc").returncode == 1, cordon.record()["cleanup"]
    cleanup = cordon.record()["cleanup"]
    assert cleanup["verdict"] == "fail"
    assert [each["name"] for each in cleanup["checks"] if each["verdict"] == "fail"] == [check]
