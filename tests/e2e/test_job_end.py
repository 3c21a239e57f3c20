"""What the end of a job does to files that are not finished, and to work that has no --out."""
import os

import pytest

from harness import said, wait_for
from projects import PROJECT, host
from scene import files_in, finish, started
from test_session import session_of

ON_AND_ON = "while ((SECONDS < 30)); do"


@pytest.fixture
def result_file(cordon):
    return cordon.write("result", "old\n")


@pytest.mark.everywhere
def test_a_writer_that_outlasts_the_command_may_finish(cordon, result_file):
    now = "${EPOCHREALTIME/./}"
    slowly = f"read; end=$(({now} + 200000)); while (({now} < end)); do :; done; echo whole"
    result = cordon("run", PROJECT, "--", "bash", "-c", f"exec 3> >(exec > result; {slowly}); "
                    "until [ ! -s result ]; do :; done")
    assert (result.returncode, said(result), result_file.read_text()) == (0, [], "whole\n")


def test_so_may_one_that_has_yet_to_open_its_file(cordon, result_file):
    now = "${EPOCHREALTIME/./}"
    script = f"end=$(({now} + 20000)); (while (({now} < end)); do :; done; echo new > result) &"
    assert cordon("run", PROJECT, "--", "bash", "-c", script).returncode == 0
    assert result_file.read_text() == "new\n"


@pytest.mark.everywhere
def test_one_that_waits_for_the_jobs_reader_is_not_idle(cordon, result_file):
    script = f"exec 3> result; echo half >&3; {ON_AND_ON} printf %4000s; done &"
    with started(cordon, "run", PROJECT, "--", "bash", "-c", script) as process:
        wait_for(lambda: cordon.records() or process.poll() is not None, cordon.patience)
        finish(process)
    assert (process.returncode, result_file.read_text()) == (123, "old\n")


@pytest.mark.everywhere
def test_nor_is_one_that_waits_for_the_hosts_files(cordon, result_file):
    search = f"{ON_AND_ON} find /usr -size +9G; done"
    result = cordon("run", PROJECT, "--", "bash", "-c", f"exec > result; echo half; {search} &")
    assert (result.returncode, result_file.read_text()) == (123, "old\n")


@pytest.mark.everywhere
def test_one_that_does_not_finish_replaces_nothing(cordon, result_file):
    result = cordon("run", PROJECT, "--", "bash", "-c",
                    f"exec > result; echo half; {ON_AND_ON} :; done &")
    assert (result.returncode, result_file.read_text()) == (123, "old\n")
    assert "left behind was still writing" in result.stderr
    assert cordon("apply").returncode == 0 and result_file.read_text() == "half\n"


@pytest.mark.everywhere
@pytest.mark.parametrize("left", ["sleep 30 >> result", "timeout 30 yes > /dev/null < result"])
def test_an_idle_server_or_a_busy_reader_holds_nothing_up(cordon, result_file, left):
    result = cordon.sh(f"echo new > result; {left} & sleep 0.3", PROJECT)
    assert (result.returncode, said(result), result_file.read_text()) == (0, [], "new\n")


@pytest.mark.parametrize("signal, content", [("SEGV", "old\n"), ("KILL", "old\n"),
                                             ("PIPE", "half\n")])
def test_a_crash_under_a_shell_replaces_nothing(cordon, result_file, signal, content):
    result = cordon.sh(f"sh -c 'echo half > result; kill -{signal} $$'; exit $?", PROJECT)
    assert result.returncode > 128 and result_file.read_text() == content


@pytest.mark.everywhere
@pytest.mark.parametrize("umask, modes", [(0o077, "700\n600\n"), (0o002, "775\n664\n"),
                                          (0, "775\n664\n")])
def test_work_in_place_has_the_callers_umask(cordon, umask, modes):
    before = os.umask(umask)
    try:
        assert cordon.sh("mkdir new; touch new/file", "--in=.", "--out=.").returncode == 0
    finally:
        os.umask(before)
    assert host(cordon, "stat -c %a new new/file") == modes


def test_a_folders_session_that_is_stopped_leaves_its_edits_waiting(cordon, result_file):
    with session_of(cordon, "--in=.") as session:
        session.sh("echo new > result")
        stopped = session("stop")
    assert stopped.returncode == 0 and "cordon apply" in stopped.stderr
    assert result_file.read_text() == "old\n"
    assert cordon("apply").returncode == 0 and result_file.read_text() == "new\n"


@pytest.mark.parametrize("flags, script", [([], "touch made"), (["--in=."], "true"),
                                           (["--in=.", "--no-quarantine"], "touch made")])
def test_other_sessions_keep_nothing(cordon, flags, script):
    with session_of(cordon, *flags) as session:
        session.sh(script)
        stopped = session("stop")
    assert (stopped.returncode, said(stopped), files_in(cordon.state / "quarantine")) == (0, [], [])
