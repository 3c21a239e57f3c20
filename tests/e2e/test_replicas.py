"""Replicas of `cordon serve` act as one server, trust only each other, and fail one at a time."""
import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import threading

import pytest

from harness import PATH, ROOT, SLOWNESS
from replicas import NAME, PEER_KEY, PEER_PORT, replicas
from serving import FIRST_KEY, SECOND_KEY, Sandbox, eventually, frames, serving


@pytest.fixture
def group(net):
    with replicas(net) as made:
        yield made


def through(replica, box):
    return Sandbox(replica, box.made)


def listed(replica, query="", key=None):
    status, entries = replica.api("GET", "/v2/sandboxes" + query, key=key)
    assert status == 200
    return [entry["sandboxID"] for entry in entries]


def node(group, script, *words, **options):
    return subprocess.Popen([*group.as_owner, "node", ROOT / "tests" / script, *words], text=True,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)


@pytest.mark.needs("e2b-clients", "ipython")
def test_the_official_client_works_though_every_request_is_forwarded(each_net):
    with replicas(each_net) as group:
        [front] = group.start(1, "--concurrency", "1")
        group.start(2)
        front.create(key=SECOND_KEY)
        with node(group, "e2b_client.cjs", ROOT / "build/e2b-newest", "lifecycle", "commands",
                  "terminal", "files", "port", "interpreter", "unsupported",
                  env={"PATH": PATH, **front.variables}) as client:
            assert (client.communicate(timeout=600 * SLOWNESS)[0], client.returncode) == ("", 0)
        assert front.metric("sandboxes_created_total") == 1
        assert front.metric("forwards_total") > 50


@pytest.mark.needs("e2b-clients")
def test_a_replica_that_is_killed_under_load_takes_only_its_own_sandboxes(group):
    first, second, victim = all_three = group.start(3)
    kept, lost = first.create(), victim.create()
    urls = [each.variables["E2B_API_URL"] for each in all_three]
    with node(group, "replicas_client.cjs", ROOT / "build/e2b-oldest", *urls,
              env={"PATH": PATH, "E2B_API_KEY": FIRST_KEY}) as client:
        assert client.stdout.readline() == "busy\n"
        stream = through(second, lost).start("echo started; sleep 50")
        next(frames(stream))
        victim.end(signal.SIGKILL)
        failures = json.loads(client.communicate(urls[2] + "\n", timeout=300 * SLOWNESS)[0])
    name = lost.id.rsplit("-", 1)[1]
    assert all(not each["isLate"] and (each["url"] == urls[2] or each["id"].endswith(name))
               for each in failures), failures
    assert through(second, kept).sh("echo alive") == "alive\n"
    assert second.api("GET", lost.path)[0] == second.api("DELETE", lost.path)[0] == 404
    status, error = through(first, lost).rpc("process.Process/List")
    assert (status, error["message"]) == (502, "The sandbox was not found")
    assert kept.id in listed(second) and not [each for each in listed(second) if name in each]
    assert first.metric("replicas") == 2

    # Started again, it has the proof that they are gone.
    group.launch(victim).await_ready()
    proof = f"/cordon/v1{lost.path}/cleanup"
    eventually(lambda: first.api("GET", proof)[1].get("verdict") == "pass")
    assert first.api("GET", lost.path)[0] == 404


def test_a_list_covers_every_replica_page_by_page_and_only_the_keys_own(group):
    servers = group.start(3)
    made = [servers[number % 3].create(metadata={"odd": str(number % 2)}).id for number in range(7)]
    others = servers[1].create(key=SECOND_KEY)
    assert listed(servers[0]) == made[::-1] and listed(servers[2], key=SECOND_KEY) == [others.id]
    assert listed(servers[1], "?order=asc&metadata=odd%3D1") == made[1::2]
    paged, token = [], ""
    while token is not None:
        reply = servers[len(paged) % 3].open("GET", f"/v2/sandboxes?limit=2&nextToken={token}",
                                             headers={"X-API-Key": FIRST_KEY})
        paged += [entry["sandboxID"] for entry in json.load(reply)]
        token = reply.getheader("X-Next-Token")
    assert paged == made[::-1]
    assert servers[0].api("GET", others.path)[0] == 404
    stolen = Sandbox(servers[0], {**others.made, "envdAccessToken": "0" * 32})
    assert stolen.files("POST", "x", b"x" * 3000000)[0] == 401
    assert servers[0].open("HEAD", "/files", headers=stolen.headers).status == 401
    assert through(servers[0], others).sh("ls") == ""


def test_a_full_replica_passes_work_on_until_all_are_full(group):
    first, *_ = servers = group.start(3, "--concurrency", "1")
    boxes = [first.create() for _ in range(2)]
    assert first.run_code("print(6 * 7)")["run_result"]["stdout"] == "42\n"
    boxes.append(first.create())
    assert [each.metric("sandboxes") for each in servers] == [1, 1, 1]
    status, refusal = first.api("POST", "/sandboxes", {})
    assert status == 429 and "capacity" in refusal["message"]
    assert first.api("DELETE", boxes[2].path)[0] == 204
    assert first.create().sh("echo again") == "again\n"


def test_a_repeated_create_makes_one_sandbox_wherever_it_arrives(group):
    servers = group.start(3)
    for number in range(4):
        headers = {"X-API-Key": FIRST_KEY, "Idempotency-Key": f"try-{number}"}
        assert len({each.ask("POST", "/sandboxes", {}, headers)[1]["sandboxID"]
                    for each in servers}) == 1
    assert len(listed(servers[0])) == 4


def test_large_files_and_upgraded_connections_are_forwarded(group):
    front, owner = group.start(2, "--disk", "64M")
    box, data = through(front, owner.create()), os.urandom(1 << 20) * 40
    assert box.files("POST", "big", data)[0] == 200
    assert box.files("GET", "big") == (200, data)
    refused = front.connection()
    with contextlib.suppress(ConnectionError):
        refused.request("POST", "/files?path=more", iter([data] * 4), box.headers)
    assert refused.getresponse().status == 507
    box.files("POST", "echo.py", b"""import socket
client = socket.create_server(("", 8000)).accept()[0]
client.recv(9999)
client.send(b"HTTP/1.1 101 Yes\\r\\nUpgrade: echo\\r\\nConnection: Upgrade\\r\\n\\r\\n")
client.send(client.recv(99).upper())""")
    running = box.start("python3 echo.py")

    def upgraded():
        link = group.net.connect(front.port, front.host)
        link.send(f"GET / HTTP/1.1\r\nHost: {box.host(8000)}\r\nConnection: Upgrade\r\n"
                  "Upgrade: echo\r\n\r\n".encode())
        return link if link.recv(9999).startswith(b"HTTP/1.1 101") else None

    link = eventually(upgraded)
    link.send(b"ping")
    assert link.recv(99) == b"PING"
    running.close()


def test_a_rolling_update_keeps_every_sandbox_and_refuses_no_create(group):
    old, other = group.start(2)
    box = old.create()
    box.sh("echo kept > file")
    [new] = group.start(1)
    old.process.send_signal(signal.SIGTERM)
    eventually(lambda: old.ask("GET", "/health")[0] == 503)
    group.list(other, new)
    assert old.open("GET", "/health").getheader("Connection") == "close"
    passed_on = old.create()
    assert old.metric("sandboxes") == 1
    # A server that is alone would have ended its idle sandbox by then.
    assert not select.select([os.pidfd_open(old.process.pid)], [], [], 5)[0]
    assert through(new, box).sh("cat file") == "kept\n"
    assert new.api("DELETE", box.path)[0] == 204
    assert old.process.wait(group.net.patience) == 0
    assert listed(new) == [passed_on.id]


def test_a_replica_that_is_cut_off_is_unknown_and_not_gone(group):
    front, owner = group.start(2)
    box = through(front, owner.create())
    group.ip(f"link set {owner.link} down")
    status, error = front.api("GET", box.path)
    assert status == 503 and "does not answer" in error["message"]
    reply = front.open("GET", "/sandboxes", headers={"X-API-Key": FIRST_KEY})
    assert (json.load(reply), reply.getheader("Cordon-Missing-Replicas")) == ([], "1")
    assert front.create().sh("echo on") == "on\n"
    group.ip(f"link set {owner.link} up")
    eventually(lambda: front.api("GET", box.path)[0] == 200)
    assert box.sh("echo back") == "back\n"


def test_a_stranger_in_the_listing_gets_no_request_and_cannot_relay_the_proofs(group):
    first, second = group.start(2)
    box, heard = second.create(), []
    listener = group.net.bind("10.77.0.1", PEER_PORT)
    listener.listen()
    onward = group.net.connect(PEER_PORT, second.host)

    def relay():
        with listener.accept()[0] as caller:
            while data := caller.recv(9999):
                heard.append(data)
                onward.send(data)
                caller.send(onward.recv(9999))

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    with open(group.hosts, "a") as file:
        file.write(f"10.77.0.1 {NAME}\n")
    thread.join(group.net.patience)
    assert not thread.is_alive() and [len(data) for data in heard] == [36]
    listener.close()
    [stranger] = group.start(1, peer_key="6f" * 20)
    assert listed(first) == [box.id] and listed(stranger) == []
    assert first.metric("replicas") == 2
    assert "does not show this --peer-key-file's key" in stranger.end()

    plain = group.net.connect(PEER_PORT, second.host)
    plain.send(f"GET /sandboxes HTTP/1.1\r\nHost: a\r\nX-API-Key: {FIRST_KEY}\r\n\r\n".encode())
    with pytest.raises(ConnectionResetError):
        plain.recv(99)


def test_silent_strangers_cannot_keep_a_replica_out(group):
    front, owner = group.start(2)
    box = through(front, owner.create())
    crowd = [group.net.connect(PEER_PORT, owner.host) for _ in range(600)]
    assert crowd[0].recv(1) == b""
    assert box.sh("echo in") == "in\n"


def test_a_client_cannot_steer_a_forward(group):
    front, owner = group.start(2)
    box, canary = owner.create(), group.net.bind("10.77.0.1", PEER_PORT)
    canary.listen()
    place = f"10.77.0.1:{PEER_PORT}"
    steering = {name: place for name in ("Host", "X-Forwarded-Host", "Forwarded", "Cordon-Key")}
    assert front.ask("GET", box.path, None, {"X-API-Key": FIRST_KEY, **steering})[0] == 200
    assert front.ask("GET", f"http://{place}{box.path}", None, {"X-API-Key": FIRST_KEY})[0] == 404
    for name in socket.inet_aton("10.77.0.1").hex(), "10.77.0.1", place, "00000000":
        forged = f"{box.id[:26]}-{name}"
        assert front.api("GET", f"/sandboxes/{forged}")[0] == 404
        headers = {**box.headers, "E2b-Sandbox-Id": forged}
        assert front.ask("GET", "/health", None, headers)[0] == 502
    assert not select.select([canary], [], [], 0)[0]
    group.net.connect(PEER_PORT, "10.77.0.1")
    assert select.select([canary], [], [], 5)[0]


def test_a_replica_takes_work_only_once_it_is_listed_and_prints_no_key(group):
    replica = group.machine()
    group.list()
    group.launch(replica)
    said = replica.process.stderr
    assert "without having passed verify" in next(line for line in said if "verify" in line)
    assert "waiting until --peers lists an address of this machine" in said.readline()
    assert not select.select([replica.process.stdout], [], [], 0)[0]
    group.list(replica)
    assert replica.await_ready().create().sh("echo up") == "up\n"
    assert FIRST_KEY not in replica.end() + replica.rest + "".join(replica.printed)


@pytest.mark.slow
def test_a_replica_that_fails_verify_takes_no_work(group):
    shipped = (ROOT / "packaging/kubernetes/profile.yaml").read_text()
    group.net.write("good.yaml", shipped)
    group.net.write("bad.yaml", shipped.replace("check: pinned-image", "check: shared-kernel"))
    bad = group.launch(group.machine(), "--profile", "bad.yaml", verifies=True)
    printed, said = bad.process.communicate(timeout=10 * group.net.patience)
    assert (bad.process.returncode, printed) == (125, "")
    assert "this replica takes no work: verify says fail (pinned-image" in said
    [good] = group.start(1, "--profile", "good.yaml", verifies=True)
    assert good.create().sh("echo fit") == "fit\n"
    assert "verify says waived for the profile replica" in good.end()


@pytest.mark.parametrize("flags, words", [
    (["--peers", NAME], "add --key-file and --peer-key-file"),
    (["--peer-key-file", "peer"], "add --peers"),
    (["--key-file", "keys", "--peers", "a b", "--peer-key-file", "peer"], "a name or an address"),
    (["--key-file", "keys", "--peers", NAME, "--peer-key-file", "keys"], "is a client's too"),
    (["--key-file", "keys", "--peers", NAME, "--peer-key-file", "none"], "No such file"),
    (["--key-file", "keys", "--peers", NAME, "--peer-key-file", "in/peer", "--in", "in"],
     "every sandbox could read the key file"),
    (["--key-file", "keys", "--peers", NAME, "--peer-key-file", "peer", "--allow-private",
      f"inner.test:{PEER_PORT}"], "could let a sandbox reach a replica"),
])
def test_a_replica_that_is_set_up_wrongly_is_refused(net, flags, words):
    for name, key in ("keys", FIRST_KEY), ("peer", PEER_KEY), ("in/peer", PEER_KEY):
        net.write(name, key)
    result = net("serve", "--listen", "0", *flags)
    assert result.returncode == 125 and words in result.stderr, result.stderr


def test_a_server_that_is_alone_knows_no_replicas_sandbox(net):
    with serving(net) as server:
        box = server.create()
        assert server.api("GET", f"{box.path}-0000abcd")[0] == 404
        assert server.api("GET", f"/cordon/v1{box.path}-0000abcd/record")[0] == 404
        assert server.metric("replicas") == 1
