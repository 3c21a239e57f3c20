"""The server's ceiling, its keys, its gate and its end."""
import base64
import gzip
import io
import json
import os
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import jsonschema
import pytest

from harness import ROOT, validate, wait_for
from scene import only_line
from servers import web
from serving import FIRST_KEY, SECOND_KEY, eventually, frames, serving
from test_release import with_inspector

TWO_KEYS = f"{FIRST_KEY}\n{SECOND_KEY}\n"
TOKEN = "ghp_" + "wq3Zx8Lk2Vb9Nm4Rt7Yc1Hj6Fd5Gs0Pa2EuX"
OPENAPI = json.loads((ROOT / "schemas/openapi.json").read_text())


def described(name, value):
    jsonschema.validate(value, {**OPENAPI, "$ref": f"#/components/schemas/{name}"})
    return value


@pytest.mark.everywhere
def test_a_sandbox_has_the_clients_user_and_survives_a_pause(each_net):
    each_net.write("given/start.txt", "given\n")
    with serving(each_net, "--in", "given") as server:
        box = server.create(envVars={"WHO": "client"})
        assert box.sh("id -un; pwd; echo ~ $WHO; cat start.txt; hash python") == (
            "user\n/home/user\n/home/user client\ngiven\n")
        assert box.files("POST", "/tmp/a", b"bytes")[0] == 200
        assert server.api("POST", box.path + "/pause")[0] == 204
        assert box.files("GET", "/tmp/a")[0] == 502
        assert server.api("POST", box.path + "/connect", {})[0] == 201
        assert box.files("GET", "/tmp/a") == (200, b"bytes")
        assert server.api("GET", f"/cordon/v1{box.path}/cleanup")[0] == 409
        assert server.api("GET", f"/cordon/v1{box.path}/record")[1]["id"] == box.id
        assert server.api("DELETE", box.path)[0] == 204
        proof = described("Cleanup", server.api("GET", f"/cordon/v1{box.path}/cleanup")[1])
        record = validate(server.api("GET", f"/cordon/v1{box.path}/record")[1])
    assert proof["verdict"] == "pass" and record == each_net.record()
    assert [step["kind"] for step in record["session"]["steps"]] == [
        "exec", "exec", "pause", "resume", "get", "stop"]


def test_a_paused_sandbox_does_not_run_and_can_wake_by_itself(net):
    with serving(net) as server:
        box = server.create(autoPause=True, autoResume={"enabled": True})
        box.sh("(while :; do date +%s%3N >> ticks; sleep 0.01; done) > /dev/null 2>&1 &")
        eventually(lambda: box.files("GET", "ticks")[0] == 200)
        server.api("POST", box.path + "/timeout", {"timeout": 0})
        eventually(lambda: server.api("GET", box.path)[1]["state"] == "paused")
        net.bare("sleep", "1")
        box.sh("n=$(wc -l < ticks); until [ $(wc -l < ticks) -gt $((n + 1)) ]; do :; done")
        ticks = list(map(int, box.sh("cat ticks").split()))
        assert max(later - tick for tick, later in zip(ticks, ticks[1:])) >= 1000


def test_the_key_is_made_once_and_kept_private(net):
    with serving(net) as first, serving(net) as second:
        assert first.key == second.key and len(first.key) == 44
    assert (net.state / "server-key").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("text", [
    f"\ufeff{FIRST_KEY}\r\n\r\n{SECOND_KEY}".encode(), TWO_KEYS.encode("utf-16"),
    f"# ours\n  {FIRST_KEY}  \n{SECOND_KEY}\t5 # theirs\n".encode()])
def test_a_key_file_is_read_as_editors_save_it(net, text):
    with serving(net, keys=text) as server:
        assert server.key == FIRST_KEY
        assert server.api("GET", "/sandboxes", key=SECOND_KEY) == (200, [])


@pytest.mark.parametrize("text, flags, cause", [
    ("\n# none\n", [], "it has no key"),
    ("short\n", [], "line 1: a key has 16"),
    (f"{FIRST_KEY} {SECOND_KEY}\n", [], "its own line"),
    (f'"{FIRST_KEY}"\n', [], "no quotes"),
    (TWO_KEYS + FIRST_KEY, [], "line 3: this key is there twice"),
    (TWO_KEYS, ["--in", "."], "could read the key file"),
    (TWO_KEYS, ["--listen", "far:80"], "--listen takes"),
    (TWO_KEYS, ["--listen", "7001", "--allow-private", "127.0.0.1:7001"], "reach the server"),
    (TWO_KEYS, ["--template", "./mine.yaml"], "cannot name an added profile"),
    (TWO_KEYS, ["--template", "nothing"], "--template nothing"),
    (TWO_KEYS, ["--cache", "npm"], "no caches"),
    (TWO_KEYS, ["--project", "."], "no project"),
    (TWO_KEYS, ["--publish", "8000"], "cannot share"),
])
def test_a_server_that_could_not_keep_its_promises_does_not_start(net, text, flags, cause):
    net.write("keys", text)
    result = net("serve", "--key-file", "keys", *flags)
    assert (result.returncode, result.stdout) == (125, "")
    assert cause in only_line(result) and FIRST_KEY not in result.stderr


def test_a_port_in_use_is_named(net):
    with serving(net) as server:
        assert "in use; choose another" in only_line(net("serve", "--listen", str(server.port)))


def test_one_key_never_sees_anothers_sandbox(net):
    with serving(net, keys=TWO_KEYS) as server:
        box, theirs = server.create(), server.create(SECOND_KEY)
        asks = [("GET", box.path), ("GET", box.path + "/metrics"), ("POST", box.path + "/connect"),
                ("POST", box.path + "/timeout"), ("GET", f"/cordon/v1{box.path}/record"),
                ("POST", box.path + "/pause"), ("DELETE", box.path),
                ("GET", f"/cordon/v1{box.path}/record"), ("GET", f"/cordon/v1{box.path}/cleanup")]
        listed = server.api("GET", "/v2/sandboxes", key=SECOND_KEY)[1]
        assert [each["sandboxID"] for each in listed] == [theirs.id]
        token = {"X-Access-Token": theirs.headers["X-Access-Token"]}
        assert box.files("GET", "/etc/passwd", headers=token)[0] == 401
        for method, path in asks:
            assert server.api(method, path, key=SECOND_KEY)[0] == 404
            assert server.ask(method, path)[0] == 401
            assert server.api(method, path)[0] < 300
    with serving(net, keys=f"{SECOND_KEY}\n{FIRST_KEY}") as later:
        assert later.api(*asks[-1])[0] == 404 and later.api(*asks[-1], key=FIRST_KEY)[0] == 200


def test_quotas_and_capacity_refuse_and_free_up(net):
    with serving(net, "--concurrency", "3", keys=f"{FIRST_KEY} 1\n{SECOND_KEY}\n") as server:
        box = server.create()
        status, refusal = server.api("POST", "/sandboxes", {})
        assert status == 429 and "quota" in refusal["message"]
        server.create(SECOND_KEY), server.create(SECOND_KEY)
        assert "capacity" in server.api("POST", "/sandboxes", {}, SECOND_KEY)[1]["message"]
        with serving(net, "--concurrency", "3") as beside:
            assert "concurrency limit" in beside.api("POST", "/sandboxes", {})[1]["message"]
        server.api("DELETE", box.path)
        server.create()
        assert (server.metric("sandboxes"), server.metric("sandboxes_refused_total")) == (3, 2)


def test_a_repeated_create_gives_the_same_sandbox(net):
    with serving(net, keys=TWO_KEYS) as server:
        ids = [server.ask("POST", "/v2/sandboxes", {}, {"X-API-Key": key, "Idempotency-Key": "a"})
               [1]["sandboxID"] for key in (FIRST_KEY, FIRST_KEY, SECOND_KEY)]
    assert ids[0] == ids[1] != ids[2]


def test_a_request_narrows_the_network_and_never_widens_it(net):
    web(net)
    grants = ["--allow-host", "api.test", "--allow-host", "*.wild.test"]
    script = ("for h in api.test a.wild.test b.a.wild.test other.test; do "
              "curl -s -o /dev/null $h && echo $h; done; true")
    with serving(net, *grants) as server:
        for asked, reached in [
                ({"allow_internet_access": True}, "api.test a.wild.test b.a.wild.test"),
                ({"allow_internet_access": False}, ""),
                ({"network": {"denyOut": ["8.8.8.8"]}}, ""),
                ({"network": {"allowOut": ["A.wild.test"]}}, "a.wild.test"),
                ({"network": {"allowOut": ["*.test"], "denyOut": ["0.0.0.0/0"]}},
                 "api.test a.wild.test b.a.wild.test")]:
            assert server.create(**asked).sh(script).split() == reached.split()
        wider = {"network": {"allowOut": ["other.test"]}}
        status, refusal = server.api("POST", "/sandboxes", wider)
        assert status == 400 and "does not grant other.test" in refusal["message"]
        assert "blocked other.test" in server.create().run("curl other.test")[1]["error"]
    listed = net.records()[3]["grants"]
    assert [grant["what"] for grant in listed if grant["kind"] == "network"] == ["a.wild.test"]


def test_no_request_passes_the_ceiling(net):
    canary = net.write("canary.yaml", "version: 1\n")
    with serving(net, "-e", "MODE=safe", "--timeout", "10m", "--template", "build") as server:
        for body, status, cause in [
                ({"templateID": str(canary)}, 404, "not found"),
                ({"templateID": "default"}, 404, "not found"),
                ({"envVars": {"MODE": "other"}}, 400, "cannot replace"),
                ({"envVars": {"GITHUB_TOKEN": TOKEN}}, 400, "looks like a credential"),
                ({"envVars": {"A": 1}}, 400, "object of strings"),
                ({"metadata": {"a": "\0"}}, 400, "object of strings"),
                ({"timeout": -1}, 400, "negative"),
                ({"volumeMounts": [{"name": "v", "path": "/"}]}, 501, "volumeMounts"),
                ({"network": {"egressProxy": {"address": "a:1"}}}, 501, "egressProxy")]:
            answer = server.api("POST", "/sandboxes", body)
            assert answer[0] == status and cause in answer[1]["message"]
        box = server.create(templateID="build", timeout=10 ** 9)
        info = server.api("GET", box.path)[1]
        start, end = (datetime.fromisoformat(info[key][:-1]) for key in ("startedAt", "endAt"))
        assert (end - start).total_seconds() == 600
        assert box.files("GET", str(canary))[0] == 404
        assert box.files("POST", "/usr/new", b"x")[0] == 403
    assert net.record()["profile"]["name"] == "build"


def test_a_file_stays_if_its_sandbox_ends_while_it_is_inspected(net):
    with_inspector(net, "exec /bin/sleep 30")
    with serving(net) as server, ThreadPoolExecutor() as threads:
        box = server.create()
        box.sh(f"echo {TOKEN[:9]}''{TOKEN[9:]} > key")
        reading = threads.submit(box.files, "GET", "key")
        wait_for((net.base / "bin/once").exists)
        assert net("kill", box.id).returncode == 0
        status, body = reading.result()
    assert status != 200 and TOKEN not in str(body)


def test_a_file_leaves_through_the_gate(each_net):
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(30 << 20))
    with serving(each_net, "--max-size", "8M") as server:
        box = server.create()
        box.files("POST", "page.html", b"<script>alert(1)</script>")
        box.files("POST", "bomb.zip", bomb.getvalue())
        box.sh(f"cp /bin/true program; echo {TOKEN[:9]}''{TOKEN[9:]} > /tmp/key; "
               "ln -s /tmp/key link; mkfifo pipe; head -c 9M /dev/urandom > big")
        page = server.open("GET", "/files?path=page.html", headers=box.headers)
        assert page.read() == b"<script>alert(1)</script>"
        assert page.getheader("Content-Type") == "application/octet-stream"
        assert page.getheader("Content-Disposition").startswith("attachment")
        assert box.files("GET", "program")[1].startswith(b"\x7fELF")
        for path, status, cause in [("/tmp/key", 403, "secret"), ("link", 403, "secret"),
                                    ("bomb.zip", 403, "bomb"), ("big", 413, "--max-size"),
                                    ("pipe", 400, "Invalid"), ("/dev/zero", 400, "Invalid"),
                                    (".", 400, "directory")]:
            answer = box.files("GET", path)
            assert answer[0] == status and cause in answer[1]["message"]
            assert TOKEN not in answer[1]["message"]
        assert server.metric("files_held_total") == 3
    assert {output["path"]: (output["verdict"], output["findings"][0]["kind"])
            for output in each_net.record()["outputs"]} == {
        "page.html": ("released", "active"), "program": ("released", "executable"),
        "tmp/key": ("held", "secret"), "link": ("held", "secret"), "bomb.zip": ("held", "bomb")}


def test_an_upload_that_fails_leaves_the_old_file(net):
    form = b'--bb\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\nnew and cut'
    with serving(net, "--disk", "2M") as server:
        box = server.create()
        box.sh("echo old > f; chmod 750 f; head -c 1M /dev/zero > other")
        for body, headers, status in [
                (bytes(3 << 19), {}, 507), (bytes(4 << 20), {}, 507),
                (gzip.compress(bytes(50 << 20)), {"Content-Encoding": "gzip"}, 507),
                (gzip.compress(b"new")[:-3], {"Content-Encoding": "gzip"}, 400),
                (form, {"Content-Type": "multipart/form-data; boundary=bb"}, 400)]:
            assert box.files("POST", "f", body, headers)[0] == status
        vanishing = server.connection()
        vanishing.request("POST", "/files?path=f", b"half", {**box.headers, "Content-Length": "9"})
        eventually(lambda: len(box.sh("ls -A").split()) == 3)
        vanishing.close()
        eventually(lambda: box.sh("ls -A; cat f") == "f\nother\nold\n")
        assert box.files("POST", "f", b"new\n")[0] == 200
        assert box.sh("stat -c %a f; cat f") == "750\nnew\n"


def test_a_limit_ends_the_command_and_says_so(net):
    with serving(net, "--memory", "100M", "--output", "1M") as server:
        box = server.create()
        eventually(lambda: server.api("GET", box.path + "/metrics")[1])
        hog = "python3 -c 'import time; a = b\"x\" * (300 << 20); time.sleep(20)'"
        assert "memory limit" in box.run(hog)[1]["error"]
        assert "output limit" in box.run("head -c 5M /dev/zero")[1]["error"]
        assert box.sh("echo alive") == "alive\n"


def test_a_term_signal_lets_the_command_choose(net):
    with serving(net) as server:
        box = server.create()
        events = frames(box.start("trap 'sleep 2.5; exit 4' TERM; echo; sleep 900 & wait"))
        pid, _ = next(events)["event"]["start"]["pid"], next(events)
        box.rpc("process.Process/SendSignal", process={"pid": pid}, signal="SIGNAL_SIGTERM")
        assert next(events)["event"]["end"]["exitCode"] == 4


def test_the_python_clients_watcher_is_asked_for_its_events(net):
    with serving(net) as server:
        box = server.create()
        watcher = box.rpc("filesystem.Filesystem/CreateWatcher", path="/tmp")[1]
        box.sh("mkdir /tmp/new")
        assert eventually(lambda: box.rpc("filesystem.Filesystem/GetWatcherEvents", **watcher)
                          [1]["events"]) == [{"name": "new", "type": "EVENT_TYPE_CREATE"}]
        assert box.rpc("filesystem.Filesystem/RemoveWatcher", **watcher) == (200, {})
        assert box.rpc("filesystem.Filesystem/GetWatcherEvents", **watcher)[0] == 404


def test_cordons_own_commands_reach_the_servers_sandboxes(net):
    with serving(net) as server:
        box, killed = server.create(), server.create()
        assert net("kill", killed.id).returncode == 0
        eventually(lambda: server.api("GET", killed.path)[0] == 404)
        assert net("pause", "--why", "a test").returncode == 0
        assert server.api("POST", "/sandboxes", {})[0] == 503
        assert box.files("GET", "/etc/passwd")[0] == 503
        assert box.run("true")[1]["code"] == "unavailable"
        assert server.ask("GET", "/", headers={"Host": box.host(80)})[0] == 503


@pytest.mark.parametrize("victim", ["cordon-serve", "cordon-http"])
def test_a_killed_server_leaves_no_sandbox_and_no_open_record(each_net, victim):
    with serving(each_net) as server:
        running, paused = server.create(), server.create()
        next(frames(running.start("sleep 900")))
        server.api("POST", paused.path + "/pause")
        helper = each_net.bare("pgrep", "-xP", str(server.process.pid), "cordon-http").stdout
        os.kill(server.process.pid if victim == "cordon-serve" else int(helper), signal.SIGKILL)
        assert server.process.wait(each_net.patience) in (125, -9)
        eventually(lambda: len(each_net.records()) == 2)
    assert [(record["cleanup"]["verdict"], record["session"]["ended_by"])
            for record in each_net.records()] == [("pass", "owner")] * 2


def test_sigterm_lets_work_finish_and_takes_no_more(net):
    with serving(net) as server:
        box = server.create()
        events = frames(box.start("until [ -e go ]; do sleep 0.02; done; echo done"))
        next(events)
        server.process.terminate()
        eventually(lambda: server.ask("GET", "/health") == (503, {"status": "draining"}))
        assert server.api("POST", "/sandboxes", {})[0] == 503
        box.files("POST", "go", b"")
        assert base64.b64decode(next(events)["event"]["data"]["stdout"]) == b"done\n"
        assert next(events)["event"]["end"]["exitCode"] == 0 and list(events) == [{}]
        assert server.process.wait(net.patience) == 0
    assert net.record()["cleanup"]["verdict"] == "pass"


def test_draining_has_an_end(net):
    with serving(net, "--drain", "100ms") as server:
        events = frames(server.create().start("sleep 900"))
        next(events)
        server.process.terminate()
        assert next(events)["error"]["code"] == "unavailable"
        assert server.process.wait(net.patience) == 0


@pytest.mark.slow
def test_a_crowd_on_one_cpu_times_out_only_the_program_that_is_too_slow(net):
    def keep_to_one_cpu():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    def status(seconds):
        code = f"""import os, time
for _ in range(5):
    if not os.fork():
        while time.process_time() < {seconds} / 5:
            pass
        os._exit(0)
    os.wait()"""
        return server.run_code(code, run_timeout=3)["run_result"]["status"]

    with serving(net, preexec_fn=keep_to_one_cpu) as server, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(status, [1, 1, 1, 3.5])) == ["Finished"] * 3 + ["TimeLimitExceeded"]


def test_run_code_answers_as_sandboxfusion_does(each_net):
    def brief(reply):
        step = described("RunReply", reply)["run_result"]
        return reply["status"], step["status"], step["return_code"], step["stdout"]

    with serving(each_net) as server:
        reply = server.run_code(
            "import main\nopen('out', 'wb').write(b'\\xff'); print(input(), main.N)", stdin="in\n",
            files={"main.py": base64.b64encode(b"N = 7").decode(), "none": None},
            fetch_files=["out", "missing"], run_timeout=60)
        assert brief(reply) == ("Success", "Finished", 0, "in 7\n")
        assert (reply["files"], reply["message"]) == ({"out": "/w=="}, "")
        assert server.api("GET", f"/cordon/v1/sandboxes/{reply['sandbox_id']}/cleanup")[0] == 200
        assert brief(server.run_code("exit 3", "bash")) == ("Failed", "Finished", 3, "")
        assert brief(server.run_code("sleep 60", "bash", run_timeout=0.2))[:3] == (
            "Failed", "TimeLimitExceeded", None)
        hog = server.run_code("import time; a = b'x' * (300 << 20); time.sleep(20)",
                              memory_limit_MB=50, run_timeout=60)
        assert brief(hog)[:3] == ("Failed", "Finished", -9) and "memory limit" in hog["message"]
        flood = server.run_code("head -c 20M /dev/zero", "bash", run_timeout=60)
        assert "printed more" in flood["message"]
        held = server.run_code(f"echo {TOKEN} > key", "bash", fetch_files=["key"])
        assert held["files"] == {} and "gate holds" in held["message"]
        assert brief(server.run_code("int main(void) {}", "c", compile_timeout=60))[0] == "Success"
        broken = described("RunReply", server.run_code("int main(", "c", compile_timeout=60))
        assert (broken["status"], broken["run_result"]) == ("Failed", None)
        assert "error" in broken["compile_result"]["stderr"]
        assert server.api("POST", "/run_code", {"code": "", "language": "cobol"})[0] == 422
        password = base64.b64encode(f"a:{server.key}".encode()).decode()
        empty = {"code": "", "language": "bash"}
        for headers, status in ({}, 401), ({"Authorization": f"Basic {password}"}, 200):
            assert server.ask("POST", "/run_code", empty, headers)[0] == status
        assert server.metric("sandboxes") == 0


def test_every_route_of_the_openapi_file_is_served(net):
    with serving(net) as server:
        assert server.api("GET", "/cordon/v1/openapi.json") == (200, OPENAPI)
        box = server.create()
        server.api("DELETE", box.path)
        for path, methods in OPENAPI["paths"].items():
            for method in methods:
                body = {"code": "", "language": "bash"} if method == "post" else None
                assert server.api(method.upper(), path.format(id=box.id), body)[0] == 200
