"""A prepared sandbox serves one job, which cannot tell it from a cold one but by its speed."""
import contextlib
import json
import os
import pathlib
import signal
import time
from datetime import datetime

import pytest

import mcp_client
from batching import RESULT, sh
from harness import validate, wait_for
from scene import cgroups_of, descendants, leases, only_line, read_of_processes, started
from servers import web
from serving import FIRST_KEY, SECOND_KEY, serving
from test_killed_supervisor import holders

WITH_PYTHON = "version: 1\nname: warm\nprepare:\n  python: [decimal, no_such_module]\n"


def waiting(cordon, count):
    """The ids of the prepared sandboxes, once there are that many."""
    def ids():
        found = sorted(path.name for path in cordon.state.glob("prepared/*") if path.stat().st_size)
        return found if len(found) == count else None

    return wait_for(ids, cordon.patience)


def ready(cordon, server, count):
    """The same, once that server would give them to requests."""
    def names():
        ours = read_of_processes("status").values()
        return sum(status.startswith("Name:\tcordon-spare\n")
                   and f"\nPPid:\t{server.process.pid}\n" in status for status in ours)

    wait_for(lambda: names() == count, cordon.patience)
    return waiting(cordon, count)


def supervisor_of(cordon, id):
    return json.loads((cordon.state / "prepared" / id).read_text().splitlines()[0])[
        "supervisor"]["pid"]


class Lines:
    def __init__(self, cordon, process):
        self.cordon, self.process = cordon, process

    def ask(self, line):
        """Its result, and whether the sandbox that waited for it ran it."""
        [id] = waiting(self.cordon, 1)
        print(json.dumps(line), file=self.process.stdin, flush=True)
        result = json.loads(self.process.stdout.readline())
        RESULT.validate(result)
        assert ("prepared" in result["record"]) == (result["record"]["id"] == id)
        return validate(result["record"]) and result, result["record"]["id"] == id


@contextlib.contextmanager
def batch(cordon, *flags):
    with started(cordon, "batch", "--prepare", "1", "--jobs", "1", *flags, "-") as process:
        yield Lines(cordon, process)
        process.communicate(timeout=cordon.patience)
        assert not list(cordon.state.glob("prepared/*")) and not leases(cordon)


@pytest.mark.everywhere
def test_a_line_brings_its_files_variables_stdin_and_limits_to_a_prepared_sandbox(cordon):
    cordon.write("given/start.txt", "given\n")
    with batch(cordon, "--in", "given", "--out", "out") as lines:
        result, was_prepared = lines.ask(sh(
            "cat start.txt own/file -; echo $WHO; echo more >> own/file", stdin="typed\n",
            files={"own/file": "own\n", **{f"same/{n}": "same\n" for n in range(300)}},
            env={"WHO": "line"}, limits={"timeout": "50s"}))
    assert was_prepared and result["stdout"] == "given\nown\ntyped\nline\n"
    assert [output["path"] for output in result["record"]["outputs"]] == ["own/file"]
    assert (cordon.folder / "out/1/own/file").read_text() == "own\nmore\n"
    assert result["record"]["limits"]["timeout"]["value"] == 50
    assert result["record"]["cleanup"]["verdict"] == "pass" and len(cordon.records()) == 1


@pytest.mark.everywhere
def test_a_prepared_jobs_work_waits_if_its_supervisor_is_killed(cordon):
    with started(cordon, "batch", "--prepare", "1", "--jobs=1", "--out=out", "-") as process:
        [id] = waiting(cordon, 1)
        supervisor = supervisor_of(cordon, id)
        print(json.dumps(sh("touch made; sleep 50")), file=process.stdin, flush=True)
        wait_for(lambda: holders(cordon), cordon.patience)
        time.sleep(float(cordon.moment))
        os.kill(supervisor, signal.SIGKILL)
        process.communicate(timeout=cordon.patience)
    assert cordon("release", "--job", id, "kept").returncode == 0
    assert os.listdir(cordon.folder / "kept") == ["made"]


def test_a_prepared_job_has_the_resource_limits_of_a_cold_one(cordon):
    with batch(cordon) as lines:
        result, was_prepared = lines.ask(sh("cat /proc/self/limits"))
    assert was_prepared and result["stdout"] == cordon.sh("cat /proc/self/limits").stdout


def test_two_jobs_share_no_file_and_no_random_seed(cordon):
    script = ("ls -A . /tmp /dev/shm ~; touch a /tmp/a /dev/shm/a ~/a; "
              "od -An -N16 -x /dev/urandom >&2; grep stack /proc/1/maps /proc/self/maps >&2")
    with batch(cordon) as lines:
        (first, first_was), (second, second_was) = lines.ask(sh(script)), lines.ask(sh(script))
    assert first_was and second_was
    assert first["stdout"] == second["stdout"] and "\na\n" not in second["stdout"]
    assert not set(first["stderr"].splitlines()[:1]) & set(second["stderr"].splitlines())


def test_the_clock_of_a_line_starts_with_its_job(cordon):
    with batch(cordon, "--timeout", "1s") as lines:
        waiting(cordon, 1)
        time.sleep(2.2)
        asked = time.time()
        quick, quick_was = lines.ask(sh("echo done"))
        slow, slow_was = lines.ask(sh("sleep 20"))
    assert quick_was and quick["stdout"] == "done\n"
    assert datetime.fromisoformat(quick["record"]["started"].replace("Z", "+00:00")).timestamp() \
        > asked - 0.01
    assert slow_was and slow["record"]["outcome"]["limit"] == "timeout"


@pytest.mark.parametrize("flag", ["--in", "--mount"])
@pytest.mark.parametrize("change", ["echo new > deep/file", "echo new > deep/added",
                                    "rm deep/file", "echo KEY=1 > deep/.env"])
def test_a_changed_input_discards_the_sandbox_that_waits(cordon, flag, change):
    folder = cordon.write("given/deep/file", "old\n").parent.parent
    line = sh(f"cd {'.' if flag == '--in' else folder} && grep -r . deep | sort")
    with batch(cordon, flag, str(folder)) as lines:
        waiting(cordon, 1)
        assert cordon.bare("sh", "-c", change, cwd=folder).returncode == 0
        (cold, cold_was), (warm, warm_was) = lines.ask(line), lines.ask(line)
    expected = cordon.sh(line["command"][2], flag, str(folder)).stdout
    assert (cold_was, warm_was) == (False, True)
    assert cold["stdout"] == warm["stdout"] == expected and "KEY" not in expected


@pytest.mark.parametrize("more", [
    {"limits": {"memory": "64M"}}, {"files": {"start.txt": "own"}},
    {"files": {"large": "x" * 600_000}}], ids=["limit", "name", "size"])
def test_a_line_that_does_not_fit_gets_what_it_would_with_no_prepared_sandbox(cordon, more):
    cordon.write("given/start.txt", "given")
    cordon.write("given/filler", "x" * 600_000)
    line = sh("cat start.txt; head -1 /proc/meminfo", **more)
    with batch(cordon, "--in", "given", "--disk", "1M") as lines:
        result, was_prepared = lines.ask(line)
    cold = json.loads(cordon("batch", "--in", "given", "--disk", "1M", "--prepare", "0", "-",
                             input=json.dumps(line)).stdout)
    assert not was_prepared
    assert [result.get(key) for key in ("stdout", "status", "error")] == [
        cold.get(key) for key in ("stdout", "status", "error")]


def test_a_pause_discards_the_sandboxes_that_wait(caller):
    with mcp_client.serving(caller, "--prepare", "2") as client:
        ready(caller, client, 2)
        assert caller("pause").returncode == 0
        wait_for(lambda: not list(caller.state.glob("prepared/*")))
        assert "paused" in client.refusal("run_code", language="shell", code="echo no")
        (caller.state / "paused").unlink()
        client.sandbox()
    assert not [record for record in caller.records() if "prepared" in record]


def test_a_pause_discards_the_sandbox_of_a_batch(caller):
    with batch(caller):
        waiting(caller, 1)
        assert caller("pause").returncode == 0
        wait_for(lambda: not list(caller.state.glob("prepared/*")))


def test_a_stop_is_not_lost_with_a_sandbox_that_is_discarded(caller):
    for number in range(2000):
        (caller.folder / f"{number}.txt").touch()
    with started(caller, "batch", "--jobs", "1", "--in", ".", "-") as process:
        [id] = waiting(caller, 1)
        worker = supervisor_of(caller, id)
        caller.write("changed")
        os.kill(worker, signal.SIGSTOP)
        print(json.dumps(sh("sleep 20; echo ran")), file=process.stdin, flush=True)
        time.sleep(0.2)
        os.kill(worker, signal.SIGCONT)
        time.sleep(0.005)
        process.terminate()
        assert "ran\\n" not in process.communicate(timeout=caller.patience)[0]
    assert not [record for record in caller.records() if record["outcome"]["exit_code"] == 0]


def test_a_weaker_control_is_told_to_a_job_and_not_to_a_sandbox_that_waits(caller):
    caller.env["CORDON_CGROUP"] = "none"
    with mcp_client.serving(caller) as client:
        ready(caller, client, 2)
        assert "no cgroup" in client.ok("run_code", language="shell", code="true").text


@pytest.mark.needs("ipython")
def test_a_module_that_is_loaded_has_no_network_and_no_request_waits_for_it(net):
    net.write("warm.yaml", "version: 1\nname: warm\nprepare:\n  python: [caller]\n")
    net.write("given/caller.py", "import urllib.request\nopen('/tmp/loading', 'w')\n"
              "urllib.request.urlopen('http://api.test/', timeout=40)\n")
    site = web(net)
    with mcp_client.serving(net, "--profile", "warm.yaml", "--in", "given",
                            "--allow-host", "api.test") as client:
        ids = waiting(net, 2)
        wait_for(lambda: any(os.path.exists(f"/proc/{pid}/root/tmp/loading")
                             for id in ids for pid in descendants(supervisor_of(net, id))))
        assert client.sandbox()["sandbox_id"] not in ids
        time.sleep(0.3)
    assert not site.connections and len(net.records()) == 1


@pytest.mark.everywhere
def test_a_served_sandbox_gets_its_network_when_it_is_taken(net):
    site = web(net)
    with serving(net, "--prepare", "1", "--allow-host", "api.test") as server:
        [id] = ready(net, server, 1)
        box = server.create()
        box.sh("curl -sf api.test")
    assert box.id == id and len(site.requests) == len(net.record()["connections"]) == 1


def test_a_changed_profile_discards_the_sandboxes_that_wait(net):
    profile = "version: 1\nname: own\nenv:\n  - {{name: WHO, value: {}, why: a test}}\n"
    net.write("own.yaml", profile.format("old"))
    with serving(net, "--profile", "own.yaml", "--prepare", "1") as server:
        [old] = ready(net, server, 1)
        net.write("own.yaml", profile.format("new"))
        box = server.create()
        assert box.id != old and box.sh("echo $WHO") == "new\n"
        assert not cgroups_of(old) and not (net.state / "sessions" / old).exists()
    assert [record["id"] for record in net.records()] == [box.id]


@pytest.mark.everywhere
def test_a_served_sandbox_gets_its_owner_and_its_clock_when_it_is_taken(each_net):
    keys = f"{FIRST_KEY}\n{SECOND_KEY}\n"
    with serving(each_net, "--prepare", "1", keys=keys) as server:
        [id] = ready(each_net, server, 1)
        assert json.loads(each_net("ps", "--json").stdout)["jobs"] == []
        assert server.api("GET", f"/sandboxes/{id}")[0] == 404
        box = server.create(SECOND_KEY)
        assert box.id == id and box.sh("id -un") == "user\n"
        assert server.api("DELETE", box.path, key=FIRST_KEY)[0] == 404
        assert server.api("DELETE", box.path, key=SECOND_KEY)[0] == 204
    [record] = each_net.records()
    assert [step["kind"] for step in record["session"]["steps"]] == ["exec", "stop"]
    assert record["prepared"] <= record["started"] and record["cleanup"]["verdict"] == "pass"
    assert not list(each_net.state.glob("prepared/*")) and not list(
        each_net.state.glob("sessions/*"))


def test_a_served_sandbox_lives_its_whole_time_and_no_longer(net):
    with serving(net, "--prepare", "1", "--timeout", "2s") as server:
        [id] = ready(net, server, 1)
        supervisor = supervisor_of(net, id)
        time.sleep(3.5)
        box = server.create()
        assert box.id == id and box.sh("echo alive") == "alive\n"
        [init] = [pid for pid in descendants(supervisor)
                  if pathlib.Path(f"/proc/{pid}/comm").read_text() == "cordon-init\n"]
        os.kill(supervisor, signal.SIGSTOP)
        try:
            wait_for(lambda: "zombie" in pathlib.Path(f"/proc/{init}/status").read_text())
        finally:
            os.kill(supervisor, signal.SIGCONT)
        wait_for(net.records)
    assert net.record()["outcome"]["limit"] == "timeout"


@pytest.mark.needs("ipython")
def test_the_interpreter_has_its_imports_loaded_and_no_names_or_seed_of_them(cordon):
    cordon.write("warm.yaml", WITH_PYTHON)
    code = ("import os, sys, random; print('decimal' in sys.modules, 'decimal' in globals(), "
            "'CORDON_PRELOAD' in os.environ, random.random())")
    with mcp_client.serving(cordon, "--profile", "warm.yaml", "--prepare", "4") as client:
        ids = ready(cordon, client, 4)
        boxes = [client.sandbox(), client.sandbox()]
        printed = [client.ok("sandbox_run_code", code=code, **box).facts["stdout"].split()
                   for box in boxes]
        missing = client.call("sandbox_run_code", code="import no_such_module", **boxes[0])
    assert {box["sandbox_id"] for box in boxes} <= set(ids)
    assert printed[0][:3] == printed[1][:3] == ["True", "False", "False"]
    assert printed[0][3] != printed[1][3] and "ModuleNotFoundError" in missing.text


@pytest.mark.needs("ipython")
def test_a_loaded_interpreter_finds_a_package_that_is_installed_later(caller):
    caller.write("warm.yaml", WITH_PYTHON)
    with mcp_client.serving(caller, "--profile", "warm.yaml") as client:
        ready(caller, client, 2)
        box = client.sandbox()
        client.ok("sandbox_exec", command='own=$(python3 -m site --user-site); mkdir -p "$own"; '
                  'echo "answer = 42" > "$own/late.py"', **box)
        assert "42" in client.ok("sandbox_run_code", code="import late; late.answer", **box).text


@pytest.mark.needs("ipython")
def test_an_idle_pool_uses_no_cpu(cordon):
    cordon.write("warm.yaml", WITH_PYTHON)
    with mcp_client.serving(cordon, "--profile", "warm.yaml") as client:
        ids = ready(cordon, client, 2)
        roots = [client.process.pid, *(supervisor_of(cordon, id) for id in ids)]

        def switches():
            pids = {pid for root in roots for pid in (root, *descendants(root))}
            return {pid: status.split("voluntary_ctxt_switches:")[1:]
                    for pid, status in read_of_processes("status").items() if pid in pids}

        def is_still():
            before = switches()
            time.sleep(1.2)
            return switches() == before

        wait_for(is_still)
        assert any("python" in pathlib.Path(f"/proc/{pid}/comm").read_text() for pid in switches())


def test_a_prepared_sandbox_takes_no_turn_and_an_empty_pool_is_a_cold_start(net):
    with serving(net, "--prepare", "2", "--concurrency", "4") as server:
        ids = ready(net, server, 2)
        boxes = [server.create(envVars={"N": str(n)}) for n in range(3)]
        assert ready(net, server, 2) == ids and not {box.id for box in boxes} & set(ids)
        assert server.create().id in ids
        assert server.api("POST", "/sandboxes", {})[0] == 429


@pytest.mark.parametrize("tool", ["run_code", "sandbox_create"])
def test_a_call_goes_on_if_its_prepared_sandbox_was_killed(cordon, tool):
    with mcp_client.serving(cordon) as client:
        ids = ready(cordon, client, 2)
        for id in ids:
            os.kill(supervisor_of(cordon, id), signal.SIGKILL)
        time.sleep(0.2)
        client.ok(tool, **({"language": "shell", "code": "true"} if tool == "run_code" else {}))
    assert len(cordon.records()) == 1 and "prepared" not in cordon.record()
    assert not list(cordon.state.glob("prepared/*"))


def test_gc_removes_what_a_killed_server_had_prepared_and_writes_no_record(cordon):
    with started(cordon, "mcp") as process:
        ids = waiting(cordon, 2)
        wait_for(lambda: list(cordon.state.glob("sessions/*")))
        for pid in *(supervisor_of(cordon, id) for id in ids), process.pid:
            os.kill(pid, signal.SIGKILL)
        process.wait()
    wait_for(lambda: cordon("gc").returncode == 0 and not list(cordon.state.glob("prepared/*")))
    assert not cgroups_of(*ids) and not list(cordon.state.glob("sessions/*"))
    assert not cordon.records() and not leases(cordon)


def test_a_plan_with_a_secret_is_never_prepared(net):
    net.env["API_KEY"] = "a-value-that-is-long-enough"
    with mcp_client.serving(net, "--secret", "API_KEY@api.example.com") as client:
        for _ in range(2):
            client.ok("run_code", language="shell", code="sleep 0.1")
        assert not list(net.state.glob("prepared/*"))
    assert not [record for record in net.records() if "prepared" in record]


@pytest.mark.parametrize("count", ["-1", "257", "few", ""])
def test_a_wrong_count_is_refused(caller, count):
    result = caller("mcp", f"--prepare={count}")
    assert result.returncode == 125 and "--prepare" in only_line(result)


def test_a_wrong_module_is_refused_with_its_place(caller):
    caller.write("warm.yaml", "version: 1\nname: warm\nprepare:\n  python: [numpy as np]\n")
    assert "line 4, column 12" in only_line(caller("run", "--profile", "warm.yaml", "--", "true"))
