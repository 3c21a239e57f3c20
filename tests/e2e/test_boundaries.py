"""What must mean the same on all three boundaries, beside the other tests marked `everywhere`."""
import os
import signal

import pytest

from harness import said, wait_for
from scene import WAIT, cgroups_of, descendants, leases, only_line, started

pytestmark = pytest.mark.everywhere


@pytest.mark.parametrize("command, status, outcome", [
    (["sh", "-c", "exit 42"], 42, "exited"),
    (["sh", "-c", "kill -SEGV $$"], 139, "signaled"),
    (["no-such-command"], 127, "error"),
    (["/etc/passwd"], 126, "error"),
])
def test_exit_statuses(caller, command, status, outcome):
    assert caller("run", "--", *command).returncode == status
    assert caller.record()["outcome"]["status"] == outcome


def test_the_record_names_the_kernel_and_the_job_has_no_privilege(cordon, image):
    script = "uname -r; id -u; grep CapEff /proc/self/status; ls -d /workspace; " \
             "! touch /usr/x /etc/x /dev/x /x 2> /dev/null && ! ls /usr/x /etc/x /dev/x /x 2>&-"
    result = cordon.sh(script, "--image", image)
    kernel, uid, capabilities, listed = result.stdout.splitlines()
    assert (result.returncode, uid, listed, said(result)) == (0, "1000", "/workspace", [])
    assert int(capabilities.split()[1], 16) == 0
    runtime = cordon.record()["runtime"]
    assert (runtime["isolation"], runtime["kernel"]) == (cordon.isolation, kernel)
    assert (runtime["image"], runtime["pinned"]) == (image, True)
    assert ("engine" in runtime) == (cordon.isolation != "native")
    writable = {mount["path"] for mount in runtime["mounts"] if mount["writable"]}
    assert writable == {"/workspace", "/tmp", "/var/tmp", "/dev/shm", "/home/job", "/proc"}


def test_the_disk_limit_is_shared_and_reported(caller):
    script = "for f in /workspace /tmp $HOME; do head -c 1M /dev/zero > $f/f || exit; done"
    result = caller.sh(script, "--disk", "2500K")
    assert result.returncode == 1 and "No space left on device" in result.stderr
    assert only_line(result).endswith("--disk") and caller.record()["limits"]["disk"]["hit"]


def test_a_missing_workdir_is_explained(caller):
    result = caller.sh("true", "--workdir", "nowhere")
    assert result.returncode == 125 and "--workdir" in only_line(result)


def test_a_job_cannot_end_its_own_init_unnoticed(caller):
    result = caller.sh("kill -KILL 1; kill -STOP 1; kill -KILL -1; echo here; exit 3")
    assert (result.returncode, result.stdout) == (3, "here\n")


@pytest.mark.parametrize("ending", ["exit", "kill", "crash"])
def test_no_process_of_the_sandbox_outlives_it(cordon, ending):
    with started(cordon, "run", "--", "sh", "-c", f"(setsid sleep 50 &); {WAIT}") as job:
        assert job.stdout.readline() == "ready\n"
        processes = descendants(job.pid)
        assert len(processes) >= 3
        if ending == "kill":
            assert cordon("kill", leases(cordon)[0].name.split(".")[0]).returncode == 0
        elif ending == "crash":
            job.send_signal(signal.SIGKILL)
        job.communicate()
    if ending == "crash":
        wait_for(lambda: cordon("gc").returncode == 0 and not leases(cordon))
    record = cordon.record()
    assert record["cleanup"]["verdict"] == "pass" and not cgroups_of(record["id"])
    wait_for(lambda: not any(os.path.exists(f"/proc/{pid}/cwd") for pid in processes))
