"""What is true of gVisor alone. What all boundaries share is marked `everywhere`."""
import json
import os
import pathlib
import shutil
import signal
import time

import pytest

from harness import LONGER, ROOT, said, wait_for
from scene import WAIT, descendants, only_line, started
from test_session import session_of

pytestmark = pytest.mark.needs("gvisor")
GVISOR = "--isolation=gvisor"


def sentry_of(job):
    pid, = [pid for pid in descendants(job.pid)
            if pathlib.Path(f"/proc/{pid}/cmdline").read_text().startswith("runsc-sandbox")]
    return pid


def test_the_job_runs_on_gvisors_kernel_which_is_confined_too(cordon):
    with started(cordon, "run", GVISOR, "--", "sh", "-c", f"uname -r; {WAIT}") as job:
        release = job.stdout.readline().strip()
        folder = pathlib.Path(f"/proc/{sentry_of(job)}")
        status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
        commands = [pathlib.Path(f"/proc/{pid}/comm").read_text() for pid in descendants(job.pid)]
        job.communicate()
    assert release != os.uname().release and "sh\n" not in commands
    assert "0" not in status["Uid"].split() and int(status["Seccomp"]) == 2
    assert "gVisor" in cordon.record()["runtime"]["engine"]["description"]


def test_the_engines_files_are_hidden(caller):
    result = caller.sh("ls -A /.cordon; ! touch /.cordon/file 2>&-", GVISOR)
    assert (result.returncode, result.stdout) == (0, "")


def test_shared_memory_is_bounded_by_the_disk_limit(caller):
    script = "cd /dev/shm; for f in a b c; do head -c 1M /dev/zero > $f || exit; echo $f; done"
    assert caller.sh(script, GVISOR, "--disk=2500K").stdout == "a\nb\n"


@pytest.mark.parametrize("name", ["py-parallel", "shell-tools"])
def test_real_work_runs(caller, name):
    caller.write("job.sh", (ROOT / f"tests/e2e/jobs/{name}.sh").read_bytes())
    result = caller("run", GVISOR, "--in=job.sh", *LONGER, "--", "bash", "job.sh")
    assert (result.returncode, result.stdout.splitlines()[-1:]) == (0, ["ok"]), result.stderr


def test_a_kernel_that_dies_ends_the_job_and_leaves_nothing(caller):
    with started(caller, "run", GVISOR, "--", "sh", "-c", WAIT) as job:
        assert job.stdout.readline() == "ready\n"
        os.kill(sentry_of(job), signal.SIGKILL)
        assert job.wait(60) == 137
    record = caller.record()
    assert (record["outcome"]["status"], record["cleanup"]["verdict"]) == ("killed", "pass")


def with_mounts(caller, script, *words):
    own_user = [] if caller.is_root else ["--map-current-user", "--keep-caps"]
    return caller.bare("unshare", "--mount", *own_user, "sh", "-c", f'{script} && exec "$@"', "sh",
                       caller.program, *words)


def without_runsc(caller, *words):
    return with_mounts(caller, "mount --bind /dev/null /usr/bin/runsc", *words)


def test_a_guest_whose_answer_comes_too_late_is_not_taken_for_lost(caller):
    with session_of(caller, GVISOR) as session:
        session.sh("touch made")
        keeper = session.keeper()
        bridge, = [pid for pid in descendants(keeper)
                   if pathlib.Path(f"/proc/{pid}/comm").read_text() == "cordon-bridge\n"]
        os.kill(bridge, signal.SIGSTOP)
        with started(caller, "session", "get", session.id, "made", "out") as get:
            time.sleep(1)
            os.kill(keeper, signal.SIGTERM)
            get.communicate()
        os.kill(bridge, signal.SIGCONT)
        wait_for(caller.records)
    assert caller.record()["outcome"]["signal"] == signal.SIGTERM


def test_a_missing_runsc_is_a_refusal_and_doctor_agrees(caller):
    def row(result):
        return next(row for row in json.loads(result.stdout)["checks"] if row["id"] == "gvisor")

    assert row(caller("doctor", "--json"))["verdict"] == "pass"
    result = without_runsc(caller, "run", GVISOR, "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "") and "runsc" in only_line(result)
    assert caller.record()["outcome"]["status"] == "refused"
    missing = row(without_runsc(caller, "doctor", "--json"))
    assert missing["verdict"] == "fail" and missing["observed"] in said(result)[0]


STAND_IN = """#!/bin/bash
case $1 in
--version) echo "runsc version {version}" ;;
help) echo systrap ;;
*) exec "$(dirname "$0")/gvisor-bin/sentry" "${{@/systrap/ptrace}}" ;;
esac
"""


@pytest.mark.parametrize("version, script", [
    ("release-20230605.0", "test -e /.cordon-compat.so && ls -l / > /dev/null"),
    ("release-20260817.0", "test ! -e /.cordon-compat.so"),
])
def test_a_build_gets_the_folder_beside_it_and_the_shim_that_its_age_needs(caller, version, script):
    """The stand-in has systrap alone, and cannot start without gvisor-bin."""
    caller.write("release/runsc", STAND_IN.format(version=version), 0o755)
    caller.write("release/gvisor-bin/sentry", pathlib.Path(shutil.which("runsc")).read_bytes(),
                 0o755)
    result = with_mounts(caller, "mount -t tmpfs none /usr/local/bin && "
                         "ln -s $PWD/release/runsc /usr/local/bin",
                         "run", GVISOR, "--", "sh", "-c", script)
    assert result.returncode == 0, result.stderr
    assert "systrap" in caller.record()["runtime"]["engine"]["description"]
