"""One sandbox, kept for several commands."""
import contextlib
import json
import os
import signal
import socket

import pytest

from harness import ORDINARY_UID, PATH, ROOT, Cordon, said, wait_for
from mcp_client import serving
from scene import Sleeper, cgroups_of, fake_token, files_in, finish, leases, only_line, started
from servers import trust, web


class Session:
    def __init__(self, cordon, id):
        self.cordon, self.id = cordon, id

    def __call__(self, command, *words, **options):
        return self.cordon("session", command, self.id, *words, **options)

    def sh(self, script, *flags, **options):
        return self("exec", *flags, "--", "sh", "-c", script, **options)

    @contextlib.contextmanager
    def running(self, script, *flags):
        with started(self.cordon, "session", "exec", self.id, *flags, "sh", "-c", script) as call:
            assert call.stdout.readline() == "ready\n"
            yield call

    def keeper(self):
        return json.loads(self.cordon("ps", "--json").stdout)["jobs"][0]["pid"]


@contextlib.contextmanager
def session_of(cordon, *flags, **options):
    result = cordon("session", "start", *flags, **options)
    assert result.returncode == 0, result.stderr
    try:
        yield Session(cordon, result.stdout.strip())
    finally:
        cordon("kill", "--all")


def is_gone(cordon, session):
    return not (leases(cordon) or list(cordon.state.glob("sessions/*")) or cgroups_of(session.id))


@pytest.mark.everywhere
def test_files_and_processes_last_between_commands_and_end_with_the_session(cordon):
    cordon.write("given.txt", "given\n")
    with session_of(cordon, "--in", "given.txt") as session:
        result = session.sh("cat given.txt > made.txt; mkfifo /tmp/ask /tmp/answer; echo no >&2;"
                            "(read line < /tmp/ask; echo chatter; echo $line > /tmp/answer)"
                            " & exit 3")
        assert (result.returncode, result.stdout, result.stderr) == (3, "", "no\n")
        assert session.sh("cat made.txt > /tmp/ask; cat /tmp/answer").stdout == "given\n"
        data = os.urandom(600_000)
        assert session("exec", "cat", input=data, text=False).stdout == data
        assert session.sh("mkdir sub; kill -TERM $$").returncode == 143
        result = session.sh("echo $A $PWD; pwd", "-e", "A=1", "--workdir", "sub")
        assert result.stdout == "1 /workspace/sub\n/workspace/sub\n"
        assert session.sh("echo $A").stdout == "\n"
        assert [session("exec", word).returncode for word in ("none", "./made.txt")] == [127, 126]
        result = session("stop", "--out", "out")
        assert (result.returncode, said(result)) == (0, [])
        assert files_in(cordon.folder / "out") == ["made.txt"] and is_gone(cordon, session)
    record = cordon.record()
    assert (record["id"], record["cleanup"]["verdict"]) == (session.id, "pass")
    assert [step["kind"] for step in record["session"]["steps"]] == ["exec"] * 8 + ["stop"]
    assert record["stderr"]["tail"] == "no\n" and record["stdout"]["bytes"] > len(data)
    assert "has ended" in only_line(session.sh("true"))


@pytest.mark.everywhere
def test_a_timeout_ends_the_commands_whole_tree_and_nothing_else(cordon):
    with session_of(cordon) as session:
        session.sh("sleep 951 &")
        result = session.sh("(setsid env -i sleep 52 &); trap '' TERM; echo begun; sleep 53",
                            "--timeout", cordon.moment)
        assert (result.returncode, result.stdout) == (124, "begun\n")
        assert "the session goes on" in only_line(result)
        assert session.sh("pgrep -a sleep | cut -d' ' -f2-").stdout == "sleep 951\n"


@pytest.mark.everywhere
def test_put_and_get_pass_the_same_checks_as_inputs_and_outputs(cordon):
    cordon.write("project/main.py", "one\n")
    cordon.write("project/same.txt", "same\n")
    cordon.write("project/.env", f"TOKEN={fake_token()}\n")
    with session_of(cordon) as session:
        assert "left out" in only_line(session("put", "project", "app"))
        assert session.sh("ls -A app").stdout == "main.py\nsame.txt\n"
        cordon.write("project/main.py", "two\n")
        assert session("put", "project/main.py", "app/main.py").returncode == 0
        session.sh("cat app/main.py > copy; cp /bin/true tool; ln -s /etc etc; "
                   f"echo {fake_token()[:9]}'{fake_token()[9:]}' > leak")
        assert session("get", "copy", "out").returncode == 0
        assert (cordon.folder / "out/copy").read_text() == "two\n"
        for path, status in ("tool", 123), ("leak", 123), ("etc", 123), ("etc/passwd", 125), \
                            ("../etc/passwd", 125), ("none", 125):
            result = session("get", path, "out")
            assert result.returncode == status and said(result), path
        assert session("get", "/workspace/app", "out").returncode == 0
        assert session("get", "tool", "out", "--allow-output", "executable").returncode == 0
        assert files_in(cordon.folder / "out") == ["app/main.py", "app/same.txt", "copy", "tool"]
        assert session("stop", "--out", "last").returncode == 123
        assert files_in(cordon.folder / "last") == ["copy"]
    assert {"path": "tool", "verdict": "released"} in [
        {key: output[key] for key in ("path", "verdict")} for output in cordon.record()["outputs"]]


@pytest.mark.everywhere
def test_of_many_files_that_were_put_only_the_one_that_was_written_leaves(cordon):
    for number in range(600):
        cordon.write(f"many/{number}", "same\n")
    with session_of(cordon) as session:
        assert session("put", "many", "many").returncode == 0
        assert session.sh("cp -p many/7 /tmp && cp -p /tmp/7 many").returncode == 0
        assert session("stop", "--out", "out").returncode == 0
    assert files_in(cordon.folder / "out") == ["many/7"]


@pytest.mark.everywhere
def test_links_share_a_file_and_a_look_at_it_changes_no_mode(cordon):
    with session_of(cordon) as session:
        session.sh("mkdir d; cd d; echo a > x; ln x y; echo b >> x; echo c >> y; chmod 300 x .")
        session("get", "d", "out")
        result = session.sh("stat -c %a d d/x; chmod 600 d/x; cat d/x")
        assert result.stdout == "300\n300\na\nb\nc\n"


@pytest.mark.everywhere
def test_the_job_is_frozen_while_files_leave(cordon):
    # Both counters are written in turn, so at any one moment they differ by 1 at most.
    script = ("head -c 3000000 /dev/urandom | base64 > m; touch a z; (n=1000000; "
              "while [ $n -lt 9000000 ]; do n=$((n+1)); echo $n 1<> a; echo $n 1<> z; done) &"
              "until [ -s z ]; do :; done")
    with session_of(cordon) as session:
        session.sh(script)
        seen = []
        for name in "one", "two":
            assert session("get", ".", name).returncode == 0
            first, last = (int((cordon.folder / name / file).read_text()) for file in "az")
            assert first - last in (0, 1)
            seen.append(first)
            session.sh(f"while [ $(cat z) -le {first} ]; do :; done")
        assert seen[1] > seen[0]


@pytest.mark.everywhere
def test_a_command_that_prints_too_much_ends_alone(cordon):
    with session_of(cordon, "--output", "100K", "--disk", "8M") as session:
        assert session.sh("head -c 6M /dev/zero > a").returncode == 0
        assert "disk limit" in only_line(session.sh("head -c 6M /dev/zero > b"))
        for _ in range(3):
            assert len(session.sh("head -c 60K /dev/zero").stdout) == 60 << 10
        for script in "head -c 101K /dev/zero", "sleep 52 & head -c 50M /dev/zero; sleep 50":
            result = session.sh(script, "--json")
            answer = json.loads(result.stdout)
            assert (result.returncode, answer["outcome"]["limit"]) == (137, "output")
            assert len(answer["stdout"]) == 100 << 10 and "session goes on" in only_line(result)
        assert session.sh("pgrep sleep; ls a").stdout == "a\n"
    assert cordon.record()["limits"]["output"]["hit"]


def allocate(megabytes, then="pass"):
    return f"python3 -c 'import time; a = b\"x\" * ({megabytes} << 20); {then}'"


@pytest.mark.everywhere
def test_a_command_that_runs_out_of_memory_ends_alone(cordon):
    hog = allocate(200, "time.sleep(20)")
    with session_of(cordon, "--memory", "100M") as session:
        session.sh("echo kept > keep.txt; sleep 951 &")
        for script in f"exec {hog}", f"sleep 52 & {hog}; sleep 20":
            result = session.sh(script, "--json")
            assert (result.returncode, json.loads(result.stdout)["outcome"]["limit"]) == (
                137, "memory")
            assert "memory limit (100M), and the session goes on" in only_line(result)
        with session.running("echo ready; cat") as bystander:
            assert "memory limit (100M), and the" in only_line(session.sh(hog))
            result = finish(bystander)
            assert result.returncode == 0 and "a process of the session" in only_line(result)
        result = session.sh("head -c 120M /dev/zero > big")
        assert "files reached its memory limit" in only_line(result)
        result = session.sh("rm big; cat keep.txt; pgrep -a sleep | cut -d' ' -f2-")
        assert (result.stdout, said(result)) == ("kept\nsleep 951\n", [])
        assert session("stop").returncode == 0
    record = cordon.record()
    assert record["outcome"]["status"] == "exited"
    assert [key for key in ("memory", "disk") if record["limits"][key]["hit"]] == ["memory"]


def test_an_mcp_sandbox_outlives_a_command_at_a_limit(caller):
    with serving(caller, "--memory", "100M", "--output", "1M") as client:
        box = client.sandbox()
        client.ok("file_write", **box, path="keep.txt", content="kept")
        for limit, command in ("memory", allocate(200, "time.sleep(20)")), ("output", "yes"):
            assert f"{limit} limit" in client.refusal("sandbox_exec", **box, command=command)
        assert client.ok("sandbox_exec", **box, command="cat keep.txt").facts["stdout"] == "kept"


def test_a_background_process_that_is_killed_for_memory_is_told_of_once(cordon):
    sleeper = Sleeper()
    with session_of(cordon, "--memory", "100M") as session:
        session.sh(f"({sleeper}; {allocate(200, 'time.sleep(20)')}; exec {sleeper}) &")
        first, = wait_for(sleeper.pids)
        os.kill(first, signal.SIGKILL)
        wait_for(lambda: set(sleeper.pids()) - {first})
        result = session.sh("true")
        assert result.returncode == 0 and "a process of the session" in only_line(result)
        assert not said(session.sh("true"))


@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.parametrize("redirection", [">&-", "> /dev/full", ""])
def test_a_session_whose_id_cannot_be_printed_ends(caller, redirection, flags):
    reader, writer = os.pipe()
    os.close(reader)
    result = caller.bare("sh", "-c", f'exec "$@" {redirection}', "sh",
                         *caller.command("session", "start", *flags), stdout=writer)
    os.close(writer)
    left = leases(caller)
    caller("kill", "--all")
    assert (result.returncode, left) == (125, []) and "cannot write to stdout" in only_line(result)
    assert caller.record()["cleanup"]["verdict"] == "pass"


@pytest.mark.everywhere
@pytest.mark.parametrize("flag, value, script", [
    ("--memory", "100M", allocate(200, "time.sleep(20)")), ("--output", "1K", "yes"),
    ("--cpu-time", "2s", "timeout 20 sh -c 'while :; do :; done'")],
    ids=["memory", "output", "cpu"])
def test_the_workspace_is_handed_over_when_a_limit_ends_a_job(caller, flag, value, script):
    result = caller.sh(f"echo kept > file; {script}", flag, value, "--out", "out")
    assert result.returncode == 137 and files_in(caller.folder / "out") == ["file"]


@pytest.mark.everywhere
def test_a_secret_and_a_refusal_are_the_same_as_in_a_job(each_net):
    site, value = web(each_net), "plain words " + "of a canary"
    with session_of(each_net, "--secret", "TOKEN@api.test", *trust(each_net),
                    env={"TOKEN": value}) as session:
        result = session.sh('curl -sS -H "Authorization: $TOKEN" https://api.test/; env')
        assert result.stdout.startswith("hello\n") and value not in result.stdout
        assert [request.headers["Authorization"] for request in site.requests] == [value]
        assert "holds the value of the secret" in only_line(session("exec", "echo", value))
        assert "blocked other.test" in only_line(session.sh("curl -s other.test; sleep 0.2"))
        assert not said(session.sh("true"))
    assert value not in json.dumps(each_net.record())


def test_a_session_runs_on_an_image(cordon, image):
    with session_of(cordon, "--image", image) as session:
        assert session.sh("test -e /etc/debian_version && ! test -e /usr/bin/gcc").returncode == 0


def test_memory_is_counted_over_commands(cordon):
    hold = allocate(90, "print(flush=True); time.sleep(20)")
    with session_of(cordon, "--memory", "160M") as session:
        assert session.sh(f"({hold} &) | head -1").returncode == 0
        result = session.sh(hold)
        assert result.returncode == 137 and "memory limit" in said(result)[0]


@pytest.mark.everywhere
@pytest.mark.parametrize("flag, ended_by, limit", [("--idle-timeout", "idle", None),
                                                   ("--timeout", None, "timeout")])
def test_a_session_that_is_left_alone_ends_and_still_releases(cordon, flag, ended_by, limit):
    sleeper = Sleeper()
    with session_of(cordon, flag, str(float(cordon.moment) + 1.2), "--out", "out") as session:
        session.sh(f"echo kept > file; {sleeper} &")
        wait_for(lambda: is_gone(cordon, session))
        record = cordon.record()
        assert (record["session"]["ended_by"], record["outcome"]["limit"]) == (ended_by, limit)
        assert files_in(cordon.folder / "out") == ["file"] and not sleeper.pids()
        assert session("stop").returncode == 0 and session("stop", "--out", "o").returncode == 125


def test_work_in_the_background_is_not_idleness(cordon):
    work = "import time\nwhile time.process_time() < 3: pass\nopen('result', 'w')"
    with session_of(cordon, "--idle-timeout=1s", "--out=out") as session:
        session.sh(f'python3 -c "{work}" &')
        wait_for(lambda: is_gone(cordon, session))
    assert cordon.record()["session"]["ended_by"] == "idle"
    assert files_in(cordon.folder / "out") == ["result"]


def test_a_running_command_is_not_idleness(caller):
    with session_of(caller, "--idle-timeout", "700ms") as session:
        assert session.sh("sleep 1.2; echo done").stdout == "done\n"


def test_commands_run_side_by_side_and_a_stalled_reader_holds_up_no_other(caller):
    with session_of(caller) as session, session.running("echo ready; head -c 5M /dev/zero"), \
            session.running("echo ready; until [ -e go ]; do sleep 0.01; done; echo on") as waiting:
        session.sh("touch go")
        assert finish(waiting).stdout == "on\n"


@pytest.mark.parametrize("number, status, stdout", [(signal.SIGTERM, 7, "caught\n"),
                                                    (signal.SIGKILL, -9, "")])
def test_a_command_does_not_outlive_its_caller(caller, number, status, stdout):
    sleeper = Sleeper()
    script = f"trap 'echo caught; exit 7' TERM; {sleeper} & echo ready; wait"
    with session_of(caller) as session, session.running(script) as call:
        wait_for(sleeper.pids)
        call.send_signal(number)
        assert (finish(call).stdout, call.returncode) == (stdout, status)
        wait_for(lambda: not sleeper.pids())
        assert session.sh("true").returncode == 0


def test_a_command_that_does_not_read_leaves_stdin_for_the_next(caller):
    with session_of(caller) as session:
        loop = f'seq 3 | while read n; do "$0" session exec {session.id} echo $n; done'
        assert caller.bare("sh", "-c", loop, caller.program).stdout == "1\n2\n3\n"


def test_long_and_binary_arguments_arrive_whole(caller):
    words = [b"\xff\xfe", b"", b"x" * 120_000, b"y" * 120_000]
    with session_of(caller) as session:
        result = session("exec", "printf", "%s|", *words, text=False)
        assert result.stdout == b"|".join(words) + b"|"


def test_forks_that_press_on_the_limit_are_cleared_by_the_timeout(cordon):
    """At most 512 processes, for 20 seconds."""
    forks = ("import os, time\nend, left = time.time() + 20, 9\nwhile time.time() < end:\n"
             "    try: os.fork() if left else time.sleep(1); left = max(left - 1, 0)\n"
             "    except OSError: time.sleep(0.01)")
    with session_of(cordon, "--pids", "40") as session:
        assert session("exec", "--timeout", "1", "python3", "-c", forks).returncode == 124
        assert session.sh("pgrep -c python3").stdout == "0\n"


def test_the_job_can_end_its_session_but_not_listen_in(cordon):
    with session_of(cordon) as session:
        assert session.sh("kill -TERM $PPID; kill -INT $PPID; ! ls /proc/$PPID/fd").returncode == 0
        result = session.sh("kill -KILL $PPID; sleep 20")
        assert result.returncode == 137 and "has ended" in said(result)[-1]
        assert is_gone(cordon, session) and cordon.record()["cleanup"]["verdict"] == "pass"


def test_stop_ends_a_running_command_and_a_wrong_destination_loses_nothing(cordon):
    with session_of(cordon) as session, session.running("echo ready; sleep 20") as call:
        result = session("stop", "--out", "/proc/none")
        assert result.returncode == 125 and "the session goes on" in only_line(result)
        assert session("stop").returncode == 0 and finish(call).returncode == 137


def test_a_put_that_does_not_fit_replaces_nothing(cordon):
    cordon.write("small", "kept")
    cordon.write("large", "x" * (3 << 20))
    cordon.write("huge", "x" * (5 << 20))
    with session_of(cordon, "--disk", "4M") as session:
        session("put", "small", "file")
        session.sh("head -c 2M /dev/zero > /tmp/ballast")
        for name, cause in ("large", "No space left"), ("huge", "do not fit"), ("none", "none"):
            result = session("put", name, "file")
            assert result.returncode == 125 and cause in only_line(result)
        assert session.sh("ls -A; cat file").stdout == "file\nkept"


def test_a_killed_keeper_takes_the_job_with_it(cordon):
    sleeper = Sleeper()
    with session_of(cordon) as session:
        session.sh(f"{sleeper} &")
        wait_for(sleeper.pids)
        os.kill(session.keeper(), signal.SIGKILL)
        wait_for(lambda: not sleeper.pids())
        assert "has ended" in only_line(session.sh("true")) and is_gone(cordon, session)
        assert session("stop").returncode == 125
    assert cordon.record()["session"]["steps"] is None
    assert "session-exec" in cordon("log").stdout


def test_a_pause_refuses_commands_and_releases(caller):
    with session_of(caller) as session:
        session.sh("touch file")
        caller("pause")
        for words in ("exec", "true"), ("get", "file"), ("stop", "--out", "out"):
            assert "paused" in only_line(session(*words))
        assert session("stop").returncode == 0 and not files_in(caller.folder)


def test_only_its_owner_reaches_a_session(caller):
    """An ordinary user's session against root, whom no mode keeps out; else against another job."""
    owner = caller
    if caller.is_root:
        (caller.base / "other").mkdir()
        owner = Cordon(caller.program, caller.base / "other", ORDINARY_UID)
    with session_of(owner) as session:
        path = str(owner.state / "sessions" / session.id)
        assert owner.sh(f"test -e {path}").returncode == 1
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door:
            door.connect(path)
            with contextlib.suppress(OSError):
                door.send(bytes(16))
            answer = b""
            with contextlib.suppress(ConnectionResetError):
                answer = door.recv(100)
        assert bool(answer) == (owner is caller)


@pytest.mark.parametrize("words, cause", [
    (["start", "--in", "none"], "none"), (["start", "--idle-timeout", "soon"], "--idle-timeout"),
    (["exec", "../running", "true"], "no session"),
    (["stop", "20270105-100000-3fa9c2d17b"], "no s"),
    (["exec", "x", "--allow-host", "a.test", "true"], "unknown flag"), (["strat"], "start")])
def test_a_wrong_request_is_refused_with_its_cause(caller, words, cause):
    result = caller("session", *words)
    assert (result.returncode, result.stdout) == (125, "") and cause in only_line(result)
    assert not leases(caller)


def test_the_keeper_holds_nothing_of_its_starters(caller):
    reader, writer = os.pipe()
    with session_of(caller, pass_fds=[writer]):
        os.close(writer)
        os.set_blocking(reader, False)
        assert os.read(reader, 1) == b""
    os.close(reader)


def test_the_agent_example_mends_its_code_in_one_session(caller):
    result = caller.bare(ROOT / "examples/agent/agent.py", "out",
                         env={"PATH": f"{os.path.dirname(caller.program)}:{PATH}"})
    wrong, endless, right, cleanup = result.stdout.splitlines()
    assert "AssertionError: even length" in wrong and "at its timeout" in endless
    assert (result.returncode, right, cleanup) == (0, "attempt 3: 'passed'", "cleanup: pass")
    assert "statistics" in (caller.folder / "out/median.py").read_text()
    assert files_in(caller.folder / "out") == ["median.py"] and len(caller.records()) == 1
