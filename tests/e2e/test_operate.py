"""Records, exit statuses, and the commands around `run`."""
import json
import os
import re
import shutil
import signal
import time

import pytest

from harness import said, validate
from scene import WAIT, fake_token, finish, leases, only_line, running, with_own_mounts

SMALL_STATE = 'mkdir "$CORDON_STATE"; mount -t tmpfs -o size=64k,mode=700 small "$CORDON_STATE"'
FILL_STATE = 'head -c 128K /dev/zero > "$CORDON_STATE/filler" 2> /dev/null'


def jobs(cordon):
    return json.loads(cordon("ps", "--json").stdout)["jobs"]


def test_ps_lists_a_job_while_it_runs(cordon):
    with running(cordon) as process:
        job, = jobs(cordon)
        assert (job["status"], job["pid"]) == ("running", process.pid)
        assert job["command"] == ["sh", "-c", WAIT]
        assert job["id"] in cordon("ps").stdout
        finish(process)
    assert (jobs(cordon), cordon.record()["id"]) == ([], job["id"])


def test_kill_ends_the_named_job_and_no_other(cordon):
    with running(cordon) as victim, running(cordon) as other:
        id, = (job["id"] for job in jobs(cordon) if job["pid"] == victim.pid)
        killed = cordon("kill", id[-8:])
        assert (killed.returncode, killed.stdout) == (0, f"{id}\n")
        assert (cordon.record()["id"], cordon.record()["outcome"]["status"]) == (id, "killed")
        result = finish(victim)
        assert result.returncode == 137 and "cordon kill" in only_line(result)
        assert finish(other).returncode == 0


def test_kill_all_ends_a_stopped_supervisors_job_too(cordon):
    with running(cordon) as first, running(cordon) as second:
        second.send_signal(signal.SIGSTOP)
        assert len(json.loads(cordon("kill", "--all", "--json").stdout)["killed"]) == 2
        assert (first.wait(30), second.wait(30)) == (137, 137)


def test_kill_says_when_there_is_no_such_job(caller):
    result = caller("kill", "abc")
    assert result.returncode == 1 and "no job abc" in only_line(result)


def test_doctor_agrees_with_run(cordon):
    result = cordon("doctor", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"]) == (0, "pass")
    strict_runs = cordon.sh("true", "--strict").returncode == 0
    assert ("with every control" in cordon("doctor").stdout) == strict_runs


def test_the_record_is_copied_and_private(cordon):
    cordon.write("file")
    assert cordon.sh("echo hi; exit 4", "--in", "file", "--record", "copy").returncode == 4
    record = validate(json.loads((cordon.folder / "copy").read_text()))
    assert record == cordon.record()
    assert (record["outcome"]["status"], record["outcome"]["exit_code"]) == ("exited", 4)
    assert {"kind": "input", "what": "file", "why": "command line"} in record["grants"]
    assert not any(path.stat().st_mode & 0o077 for path in [cordon.state, *cordon.state.rglob("*")])


def test_the_record_masks_a_secret_in_the_command(caller):
    assert caller("run", "--", "echo", fake_token()).stdout == fake_token() + "\n"
    assert fake_token()[8:] not in json.dumps(caller.record())


@pytest.mark.parametrize("flag", ["--record", "--log"])
def test_a_planted_link_does_not_redirect_cordons_own_files(cordon, flag):
    canary = cordon.home / "canary"
    canary.write_text("untouched")
    (cordon.folder / "planted").symlink_to(cordon.own(canary))
    result = cordon.sh("echo words", flag, "planted")
    assert result.returncode == 125 and flag in only_line(result)
    assert canary.read_text() == "untouched"


@pytest.mark.parametrize("flags", [["--memroy", "1G"], ["--memory", "lots"], ["--in", "/"],
                                   ["--in", "absent"], ["--profile", "./absent.yaml"]],
                         ids=" ".join)
def test_a_refused_job_gets_one_line_and_a_record(cordon, flags):
    result = cordon.sh("echo ran", *flags)
    outcome = cordon.record()["outcome"]
    assert (result.returncode, result.stdout, outcome["status"]) == (125, "", "refused")
    assert only_line(result) == f"cordon: {outcome['reason']}"


@pytest.mark.parametrize("words, status", [
    (["run"], 125), (["run", "--memory"], 125), (["rnu"], 2), (["ps", "--bad"], 2),
    (["gc", "extra"], 2), (["kill"], 2), (["doctor", "--bad"], 2),
], ids=str)
def test_bad_usage_gets_one_line(caller, words, status):
    result = caller(*words)
    assert (result.returncode, result.stdout, len(said(result))) == (status, "", 1)


@pytest.mark.parametrize("command, status", [
    ("absent", 127), ("./absent", 127), ("./no-interpreter", 127), ("./plain", 126), ("/tmp", 126),
])
def test_a_command_that_cannot_start_is_told_from_one_that_fails(cordon, command, status):
    cordon.write("plain", "echo ran\n")
    cordon.write("no-interpreter", "#!/absent\n", 0o755)
    result = cordon("run", "--in", ".", "--", command)
    assert result.returncode == status and command in only_line(result)
    assert cordon.record()["outcome"]["status"] == "error"
    result = cordon.sh(f"exit {status}")
    assert (result.returncode, said(result)) == (status, [])
    assert cordon.record()["outcome"]["status"] == "exited"


def test_a_job_ended_by_a_signal_gives_128_and_its_number(cordon):
    assert cordon.sh("kill -USR1 $$").returncode == 128 + signal.SIGUSR1
    outcome = cordon.record()["outcome"]
    assert (outcome["status"], outcome["signal"]) == ("signaled", signal.SIGUSR1)


def test_a_full_state_folder_refuses_in_one_line_until_there_is_room(cordon):
    result = with_own_mounts(
        cordon, SMALL_STATE,
        f'{FILL_STATE}; "$0" run echo first; echo $?; rm "$CORDON_STATE/filler"; '
        '"$0" run echo second; ls "$CORDON_STATE/running"')
    assert result.stdout.split() == ["125", "second"], result.stderr
    assert "No space left on device" in only_line(result)


def test_a_state_folder_that_fills_during_a_job_loses_nothing(cordon):
    result = with_own_mounts(
        cordon, f"{SMALL_STATE}; mkfifo go",
        '"$0" run --out out -- sh -c "echo ready; cat; seq 3000 >&2; echo kept > file" < go | '
        f'{{ exec 3> go; read ready; {FILL_STATE}; exec 3>&-; cat; }}; '
        'rm "$CORDON_STATE/filler"; "$0" gc > /dev/null; cat "$CORDON_STATE"/records/*')
    assert (cordon.folder / "out/file").read_text() == "kept\n"
    assert any("No space left on device" in line for line in said(result))
    assert validate(json.loads(result.stdout))["cleanup"]["verdict"] == "pass"


def test_gc_prunes_old_records_only(cordon):
    for _ in range(2):
        cordon.sh("true")
    old, recent = cordon.records()
    long_ago = time.time() - 40 * 86400
    os.utime(cordon.state / f"records/{old['id']}.json", (long_ago, long_ago))
    assert json.loads(cordon("gc", "--json").stdout)["pruned"] == 1
    assert (cordon.records(), leases(cordon)) == ([recent], [])


def test_gc_keeps_the_newest_records_that_fit(caller):
    """Links to one file count as so many records of its size, and take no room."""
    caller.sh("true")
    (caller.state / "records" / f"{caller.record()['id']}.json").unlink()
    original = caller.write("record", "x" * 65536)
    for number in range(13000):
        os.link(original, caller.state / f"records/{number:05}")
    kept = 2 ** 28 // (original.stat().st_blocks * 512)
    assert json.loads(caller("gc", "--json").stdout)["pruned"] == 13000 - kept
    assert sorted(map(int, os.listdir(caller.state / "records"))) == [*range(13000 - kept, 13000)]


def test_every_command_has_help_with_an_example(caller):
    commands = re.findall(r"^  (\w+)  +[A-Z]", caller("--help").stdout, re.MULTILINE)
    assert {"run", "doctor", "profile", "ps", "kill", "gc"} <= set(commands)
    for command in [*commands, "profile init", "profile check"]:
        result = caller(*command.split(), "--help")
        assert (result.returncode, result.stderr) == (0, "")
        assert f"cordon {command}" in result.stdout.split("Example")[1]


def test_setup_refuses_a_copy_with_a_program_that_every_user_can_write(caller):
    folder = shutil.copytree(os.path.dirname(caller.program), caller.base / "bin",
                             ignore=shutil.ignore_patterns("kernel"))
    assert caller.bare(folder / "cordon", "setup", "--undo").returncode == 0
    (folder / "cordon-verify").chmod(0o757)
    result = caller.bare(folder / "cordon", "setup", "--undo")
    assert result.returncode == 1 and f"can write {folder}/cordon-verify" in result.stderr
