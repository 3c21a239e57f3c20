"""A published port shows one server of the job on the host's loopback, for as long as the job."""
import concurrent.futures
import json
import os
import random
import signal
import socket
import subprocess
import time

import pytest

from harness import said, wait_for
from scene import finish, helper_of, only_line, running, started
from sealed import OWN
from servers import read_to_end, serve, web

# Each port echoes. "cut" gets half an answer and a reset; "last" gets a long one, and ends the job.
SERVER = """
import os, socket, struct, sys, threading
def echo(client):
    while data := client.recv(65536):
        if data == b"cut":
            client.sendall(b"half")
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            break
        if data == b"last":
            client.sendall(bytes(1_000_000))
            client.close()
            os._exit(0)
        client.sendall(data)
    client.close()
def accept(listener):
    while True:
        threading.Thread(target=echo, args=[listener.accept()[0]], daemon=True).start()
for host, port in ("127.0.0.1", 5001), ("::1", 5002), ("0.0.0.0", 5003), ("0.0.0.0", 5004):
    listener = socket.create_server(
        (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    threading.Thread(target=accept, args=[listener], daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
"""
SERVE = f"exec python3 -c '{SERVER}'"


def echoed(net, port, data=b"hello", host="127.0.0.1"):
    """It closes its own half first, and reads to the end."""
    def send():
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)

    with net.connect(port, host) as client, concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(send)
        return read_to_end(client)


def is_closed(net, port, host="127.0.0.1"):
    try:
        net.connect(port, host).close()
    except ConnectionRefusedError:
        return True
    return False


@pytest.mark.everywhere
def test_only_the_published_ports_are_shown_and_only_on_loopback(each_net):
    net, big = each_net, random.randbytes(2_000_000)
    flags = ["--publish=5001", "--publish=8002:5002", "--publish=5003", "--publish=5005"]
    with running(net, SERVE, *flags) as job:
        assert [echoed(net, port) for port in (5001, 8002, 5003)] == [b"hello"] * 3
        assert echoed(net, 5003, big) == big
        assert is_closed(net, 5004) and is_closed(net, 5002) and is_closed(net, 5003, OWN)
        with pytest.raises(ConnectionResetError):
            net.connect(5005).recv(1)
        with pytest.raises(ConnectionResetError), net.connect(5001) as client:
            client.sendall(b"cut")
            read_to_end(client)
        clients = [net.connect(8002) for _ in range(20)]
        for number, client in enumerate(clients):
            client.sendall(bytes([number]))
        assert [client.recv(1)[0] for client in clients] == list(range(20))
        with net.connect(5003) as client:
            client.sendall(b"last")
            assert read_to_end(client) == bytes(1_000_000)
        result = finish(job)
    assert (result.returncode, said(result)) == (0, [])
    assert is_closed(net, 5001)
    record = net.record()
    assert [(each["host_port"], each["port"], each["connections"])
            for each in record["published"]] == [
        (5001, 5001, 2), (8002, 5002, 21), (5003, 5003, 3), (5005, 5005, 1)]
    assert {"kind": "publish", "what": "5002 at 127.0.0.1:8002",
            "why": "command line"} in record["grants"]
    assert "no published port listens" in record["cleanup"]["checks"][3]["observed"]


@pytest.mark.everywhere
def test_a_flood_both_ways_at_once_does_not_stall(net):
    """It fills the server's receive buffer while that sends, where gVisor's TCP can stall."""
    flood = bytes(60_000_000)
    with running(net, SERVE, "--publish=5001"):
        for _ in range(3 if net.isolation == "gvisor" else 1):
            assert len(echoed(net, 5001, flood)) == len(flood)


@pytest.mark.everywhere
def test_a_sessions_server_is_shown_until_the_session_stops(each_net):
    net = each_net
    profile = net.write("p.yaml", "version: 1\npublish: [{port: 5001, host_port: 8001, why: dev}]")
    id = net("session", "start", "--profile", profile).stdout.strip()
    try:
        with started(net, "session", "exec", id, "--", "python3", "-c", SERVER) as server:
            assert server.stdout.readline() == "ready\n"
            assert echoed(net, 8001) == b"hello"
            finish(server)
    finally:
        assert net("session", "stop", id).returncode == 0
    assert is_closed(net, 8001)
    assert net.record()["grants"] == [
        {"kind": "publish", "what": "5001 at 127.0.0.1:8001", "why": "dev"}]


@pytest.mark.parametrize("holder", ["127.0.0.1", "0.0.0.0"])
def test_a_port_in_use_is_refused_before_anything_runs(net, holder):
    serve(net, lambda connection: connection.sendall(b"mine"), 8000, holder)
    for words in ("run", "--publish=8000:80", "echo", "ran"), \
            ("session", "start", "--publish=8000:80"):
        result = net(*words)
        assert (result.returncode, result.stdout) == (125, "")
        assert only_line(result).endswith("127.0.0.1:8000: that port is in use; "
                                          "choose another with --publish HOST_PORT:80")
    assert {record["outcome"]["status"] for record in net.records()} == {"refused"}
    assert net.connect(8000).recv(4) == b"mine"


def test_a_port_is_free_again_at_once(net):
    for _ in range(2):
        with running(net, SERVE, "--publish=5001") as job, net.connect(5001) as client:
            client.sendall(b"last")
            assert len(read_to_end(client)) == 1_000_000
            assert finish(job).returncode == 0


def test_a_pause_cuts_the_port_and_its_connections(net):
    with running(net, SERVE, "--publish=5001") as job, net.connect(5001) as client:
        client.sendall(b"x")
        assert client.recv(1) == b"x"
        assert net("pause").returncode == 0
        assert is_closed(net, 5001) and job.poll() is None
        with pytest.raises(ConnectionResetError):
            client.recv(1)


def test_a_killed_supervisor_leaves_no_port(each_net):
    net = each_net
    with running(net, SERVE, "--publish=5001") as job, net.connect(5001) as client:
        client.sendall(b"x")
        assert client.recv(1) == b"x"
        job.kill()
        job.wait()
        with pytest.raises(ConnectionResetError):
            client.recv(1)
    assert is_closed(net, 5001)
    assert net("gc").returncode == 0
    assert net.record()["published"][0]["connections"] is None


def test_the_helper_starts_late_is_confined_and_its_death_is_told(net):
    with running(net, SERVE, "--publish=5001") as job:
        with pytest.raises(AssertionError):
            helper_of(job, "cordon-inbound")
        assert echoed(net, 5001) == b"hello"
        helper = helper_of(job, "cordon-inbound")
        with open(f"/proc/{helper}/status") as file:
            status = file.read()
        assert "CapPrm:\t0000000000000000" in status and "NoNewPrivs:\t1" in status
        os.kill(helper, signal.SIGKILL)
        wait_for(lambda: is_closed(net, 5001))
        assert "published ports were closed early" in only_line(finish(job))


@pytest.mark.parametrize("flags, complaint", [
    (["--publish=0"], "is no port"),
    (["--publish=65536"], "is no port"),
    (["--publish=0.0.0.0:80:80"], "always TCP, on 127.0.0.1"),
    (["--publish=80:"], "is no port"),
    (["--publish=8000:1", "--publish=8000:2"], "cannot show both port 1 and port 2"),
    (["--publish=3000", "--allow-private=localhost:3000"], "leads to the granted host localhost"),
])
def test_a_bad_port_is_refused(net, flags, complaint):
    result = net.sh("echo ran", *flags)
    assert (result.returncode, result.stdout) == (125, "")
    assert complaint in only_line(result)


@pytest.mark.parametrize("command", ["batch -", "mcp"])
def test_commands_of_many_jobs_refuse_a_port(net, command):
    result = net(*command.split(), "--publish=8000", input="")
    assert result.returncode == 125
    assert "runs many jobs, which cannot share" in only_line(result)


@pytest.mark.parametrize("allowed, port, runs", [
    ("[]", 8000, False), ("[8000]", 8000, True), ("[3000-3999]", 3999, True),
    ("[3000-3999]", 4000, False), ("[false]", 8000, False)])
def test_the_host_policy_bounds_the_hosts_ports(net, allowed, port, runs):
    policy = net.write("policy.yaml", f"version: 1\nnetwork: {{publish: {allowed}}}")
    result = net.sh("echo ran", f"--publish={port}:3000", env={"CORDON_POLICY": str(policy)})
    assert (result.stdout == "ran\n", "host policy" in result.stderr) == (runs, not runs)


def test_a_port_is_part_of_the_plans_digest(net):
    digests = {json.loads(net("profile", "check", "--json", *flags).stdout)["plan_digest"]
               for flags in ([], ["--publish=80"], ["--publish=81:80"], ["--publish=80:80"])}
    assert len(digests) == 3


# The page tells a server of the test's what it shows, and a number that a reload would change.
PAGE = """
import { word } from "./word.js"
const load = Math.random()
const show = word => fetch(`http://127.0.0.1:9000/${word}/${load}`, { mode: "no-cors" })
show(word)
import.meta.hot.accept("./word.js", module => show(module.word))
"""
CHROMIUM = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
            "--disable-background-networking", "--disable-component-update",
            "--remote-debugging-port=0"]


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_vite_loads_and_hot_reloads_in_chromium(each_net, dev_tools):
    def shown(word):
        return [request.path.split("/")[2] for request in site.requests
                if request.path.startswith(f"/{word}/")]

    def edit_is_shown():
        """Vite drops an update that comes before the page's WebSocket, so it is repeated."""
        print(f'export const word = "second" // {random.random()}', file=job.stdin, flush=True)
        time.sleep(0.5)
        return shown("second")

    net, site = each_net, web(each_net, "127.0.0.1", [9000])
    net.write("app/index.html", '<script type="module" src="/main.js"></script>')
    net.write("app/main.js", PAGE)
    net.write("app/word.js", 'export const word = "first"')
    script = (f"{dev_tools}/.bin/vite < /dev/null >&2 & "
              "until curl -so /dev/null localhost:5173; do sleep 0.1; done; echo ready; "
              'while read -r line; do echo "$line" > word.js; done')
    with running(net, script, "--in=app", f"--mount={dev_tools}", "--publish=8080:5173") as job:
        command = [*net.enter, *CHROMIUM, f"--user-data-dir={net.home}", "http://127.0.0.1:8080/"]
        with subprocess.Popen(command, start_new_session=True, **net.options(
                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)) as browser:
            try:
                load, = wait_for(lambda: shown("first"), 90)
                assert wait_for(edit_is_shown, 60)[0] == load
            finally:
                os.killpg(browser.pid, signal.SIGKILL)
        assert finish(job).returncode == 0
