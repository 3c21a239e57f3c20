"""The work of a job whose supervisor gets SIGKILL waits, from memory and from the disk."""
import os
import select
import signal
import time

import pytest

from harness import said, wait_for
from projects import PROJECT, host, introduce
from scene import (WAIT, descendants, files_in, finish, helper_of, read_of_processes, running,
                   unreadable)
from test_console import Terminal
from test_session import session_of
from trees import snapshot

EVERYWHERE = pytest.mark.everywhere
MEMORY, DISK = "--scratch=memory", "--scratch=disk"
WORK = f"echo new > edited; rm -r gone; mkdir sub; cp kept sub/made; chmod 0 sub; {WAIT}"


def holders(cordon):
    return [pid for pid, words in read_of_processes("cmdline").items()
            if "\0hold-work\0" in words and f"\0{cordon.state}\0" in words]


def kill_once_held(cordon, pid):
    wait_for(lambda: holders(cordon) or list(cordon.state.glob("scratch/*/workspace")))
    with open(os.pidfd_open(pid)) as ended:
        os.kill(pid, signal.SIGKILL)
        assert select.select([ended], [], [], 30)[0]


def kill_job(cordon, script, *flags):
    with running(cordon, script, *flags) as process:
        kill_once_held(cordon, process.pid)
    assert "kept the work of job" in said(cordon.sh("true"))[0]
    wait_for(lambda: not holders(cordon))
    assert not list(cordon.state.glob("scratch/*"))
    record = cordon.records()[0]
    assert record["cleanup"]["verdict"] == "pass"
    return record["changes"]["waiting"]["id"]


@pytest.fixture
def inputs(cordon):
    for name in "kept", "edited", "gone/file":
        cordon.write(f"in/{name}", "old\n")
    return snapshot(cordon.folder / "in")


@pytest.mark.parametrize("flags", [
    pytest.param(["--in=in", "--out=in"], marks=EVERYWHERE), ["--in=in", "--out=in", DISK],
    pytest.param(["--project=in"], marks=EVERYWHERE), ["--project=in", MEMORY]])
def test_work_in_place_waits(cordon, inputs, flags):
    id = kill_job(cordon, WORK, *flags)
    assert snapshot(cordon.folder / "in") == inputs
    assert cordon("apply", id).returncode == 0
    assert host(cordon, "cd in; grep -r . *") == "edited:new\nkept:old\nsub/made:old\n"


@pytest.mark.parametrize("place", [MEMORY, DISK])
@pytest.mark.parametrize("flags", [["--in=in"], ["--project=in"], ["--in=in", "--mirror=sub"]])
def test_outputs_for_another_folder_wait(cordon, inputs, place, flags):
    id = kill_job(cordon, WORK, place, "--out=out", *flags)
    assert files_in(cordon.folder / "out") == []
    assert cordon("release", "--job", id, "other").returncode == 0
    assert files_in(cordon.folder / "other") == ["edited", "sub/made"]
    assert snapshot(cordon.folder / "in") == inputs


@EVERYWHERE
def test_so_do_those_of_a_job_at_a_terminal(cordon):
    terminal = Terminal()
    terminal.start(cordon, *cordon.command("run", PROJECT, "--", "sh", "-c", f"touch made; {WAIT}"))
    with terminal.process, open(terminal.master), open(terminal.slave):
        wait_for(lambda: b"ready" in terminal.read(), cordon.patience)
        kill_once_held(cordon, terminal.process.pid)
    assert "kept the work of job" in said(cordon.sh("true"))[0]
    assert cordon("apply").returncode == 0 and files_in(cordon.folder) == ["made"]


@EVERYWHERE
def test_signals_that_keep_coming_lose_nothing(cordon):
    with running(cordon, f"touch made; {WAIT}", PROJECT) as process:
        while process.poll() is None:
            process.terminate()
            time.sleep(0.005)
    assert cordon("apply").returncode == 0 and files_in(cordon.folder) == ["made"]


def test_so_do_those_of_a_linked_worktree(cordon):
    introduce(cordon)
    host(cordon, "git init -q main; cd main; git commit -qm one --allow-empty; "
                 "git worktree add -q ../linked")
    id = kill_job(cordon, f"touch made; {WAIT}", "--project=linked", "--out=out", MEMORY)
    assert cordon("release", "--job", id, "out").returncode == 0
    assert files_in(cordon.folder / "out") == ["made"]


@pytest.mark.parametrize("place", [pytest.param(MEMORY, marks=EVERYWHERE), DISK])
def test_a_session_with_no_folder_keeps_what_it_made_and_not_what_was_put(cordon, place):
    cordon.write("put")
    with session_of(cordon, place) as session:
        wait_for(lambda: list(cordon.state.glob("scratch/*.inputs-1")))
        assert session("put", "put").returncode == session.sh("touch made").returncode == 0
        kill_once_held(cordon, session.keeper())
    assert cordon("release", "--job", session.id, "out").returncode == 0
    assert files_in(cordon.folder / "out") == ["made"]


@EVERYWHERE
@pytest.mark.parametrize("flags", [[PROJECT], ["--in=."]])
def test_of_a_session_only_what_was_not_applied_waits(cordon, flags):
    with session_of(cordon, *flags) as session:
        session.sh("echo 1 > first; echo 1 > second")
        assert cordon("apply").returncode == 0
        session.sh("echo 2 > second")
        kill_once_held(cordon, session.keeper())
    host(cordon, "echo mine > first")
    assert cordon("apply").returncode == 0 and host(cordon, "cat first second") == "mine\n2\n"


@pytest.mark.parametrize("flags", [[PROJECT], ["--in=."]])
def test_an_undone_set_is_not_taken_for_a_sessions_work(cordon, flags):
    with session_of(cordon, *flags) as session:
        session.sh("touch first")
        assert [cordon(command).returncode for command in ("apply", "undo")] == [0, 0]
        session.sh("touch second")
        kill_once_held(cordon, session.keeper())
    assert cordon("apply").returncode == 0 and files_in(cordon.folder) == ["second"]
    assert cordon("apply", session.id).returncode == 0
    assert files_in(cordon.folder) == ["first", "second"]


def test_a_commit_that_drops_a_hidden_file_is_held_all_the_same(cordon):
    introduce(cordon)
    host(cordon, "git init -q; touch shown hidden; git add .; git commit -qm one")
    kill_job(cordon, f"git commit -qam two; {WAIT}", PROJECT, "--exclude=/hidden")
    result = cordon("apply")
    assert result.returncode == 1 and "stops tracking hidden" in result.stderr


@pytest.mark.parametrize("flags, arrived", [
    ([PROJECT], ["node_modules/page.html", "tool"]),
    (["--in=.", "--out=.", "--allow-output=executable:/tool", "--keep=tool"], ["tool"])])
def test_what_the_job_was_allowed_and_was_to_keep_is_remembered(cordon, flags, arrived):
    script = "cp /bin/true tool; mkdir node_modules; echo '<script>' > node_modules/page.html"
    kill_job(cordon, f"{script}; {WAIT}", *flags)
    assert cordon("apply").returncode == 0 and files_in(cordon.folder) == arrived


def test_gc_removes_what_a_closed_job_left_and_nothing_of_a_running_one(cordon):
    cordon.sh("true")
    closed = cordon.record()["id"]
    with session_of(cordon, PROJECT) as session:
        host(cordon, f"cd {cordon.state}; mkdir scratch/{closed}; "
                     f"touch scratch/{closed}/file scratch/{closed}.holder sessions/{closed}")
        assert session.sh("touch made").returncode == cordon("gc").returncode == 0
        assert not list(cordon.state.glob(f"s*/{closed}*"))
        assert session("stop").returncode == 0 and files_in(cordon.folder) == ["made"]


@pytest.mark.needs("vm")
@pytest.mark.parametrize("victim", ["cordon-manage", "cordon-bridge"])
def test_a_vm_does_not_outlive_its_holder_and_half_a_workspace_deletes_nothing(caller, victim):
    caller.isolation = "vm"
    caller.write("kept")
    with running(caller, "touch made; echo ready; sleep 50", PROJECT) as process:
        wait_for(lambda: holders(caller))
        names = read_of_processes("comm")
        processes = {names[pid].strip(): pid for pid in descendants(process.pid)}
        os.kill(process.pid, signal.SIGSTOP)
        os.kill(processes[victim], signal.SIGKILL)
        process.kill()
        process.wait()
    wait_for(lambda: not any(os.path.exists(f"/proc/{pid}/cwd") for pid in processes.values()))
    assert ("its work is lost" in caller("gc").stdout) == (victim == "cordon-bridge")
    assert caller.record()["changes"] is None and caller.record()["cleanup"]["verdict"] == "pass"


def test_a_holder_that_is_still_at_work_is_told_of(caller):
    with running(caller, f"touch made; {WAIT}", "--out=out") as process:
        wait_for(lambda: holders(caller))
        holder = helper_of(process, "cordon-manage")
        os.kill(holder, signal.SIGSTOP)
        kill_once_held(caller, process.pid)
    try:
        result = caller("gc")
    finally:
        os.kill(holder, signal.SIGCONT)
    assert result.returncode == 1 and "is still being kept" in result.stderr
    assert "its work waits" in caller("gc").stdout


def test_what_the_holder_cannot_keep_is_named(cordon):
    cordon.env["CORDON_KEEP_SIZE"] = "1M"
    with running(cordon, f"touch small; yes | head -c 2M > big; {WAIT}", "--out=out") as process:
        kill_once_held(cordon, process.pid)
    assert "lost big, which could not be kept" in cordon("gc").stdout
    record = cordon.record()
    assert "lost big" in record["outcome"]["reason"]
    assert cordon("release", "--job", record["id"], "out").returncode == 0
    assert files_in(cordon.folder / "out") == ["small"]


def test_a_secret_is_held_all_the_same(cordon):
    key = "printf -- '-----BEGIN %s KEY-----\\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\\n' PRIVATE"
    id = kill_job(cordon, f"touch plain; {key} > key; {WAIT}", "--out=out")
    assert cordon("release", "--job", id, "out").returncode != 0
    assert files_in(cordon.folder / "out") == ["plain"]


@EVERYWHERE
@pytest.mark.parametrize("dies", [False, True])
def test_the_holder_ends_with_a_job_that_goes_well_and_is_not_needed_for_it(cordon, dies):
    with running(cordon, f"touch made; {WAIT}", "--out=out") as process:
        wait_for(lambda: holders(cordon))
        if dies:
            os.kill(helper_of(process, "cordon-manage"), signal.SIGKILL)
        result = finish(process)
    assert (result.returncode, said(result), files_in(cordon.folder)) == (0, [], ["out/made"])
    assert not holders(cordon) and not list(cordon.state.glob("scratch/*"))


@pytest.mark.parametrize("flags", [[], ["--out=out", "--no-quarantine"]])
def test_a_job_whose_work_nobody_keeps_has_no_holder(cordon, flags):
    with running(cordon, f"touch made; sleep 0.5; {WAIT}", *flags):
        assert not holders(cordon)


def test_an_index_that_cannot_be_compared_with_the_projects_is_held(cordon):
    introduce(cordon)
    host(cordon, "git init -q; touch shown hidden; git add .; git commit -qm one")
    with running(cordon, f"git commit -qam two; {WAIT}", PROJECT, "--exclude=/hidden") as process:
        kill_once_held(cordon, process.pid)
    with unreadable(cordon.folder / ".git/index"):
        assert "its work waits" in cordon("gc").stdout
    result = cordon("apply")
    assert result.returncode == 1 and "may stop tracking" in result.stderr
