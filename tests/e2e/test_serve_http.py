"""The server as the network sees it: strangers, web pages, slow clients, and sandboxes' ports."""
import contextlib
import http.client
import json
import pathlib
import resource

import pytest

from serving import FIRST_KEY, SECOND_KEY, eventually, frame, frames, serving

MOST_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
ECHO = r"""
import http.server, json
class Echo(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_POST(self):
        if size := self.headers["Content-Length"]:
            body = self.rfile.read(int(size))
        else:
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
        data = json.dumps([self.path, len(body), dict(self.headers)]).encode()
        self.wfile.write(b"HTTP/1.1 201 Made\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n"
                         b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
                         % (len(data), data))
    def do_GET(self):
        self.wfile.write(b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n"
                         b"Connection: Upgrade\r\n\r\nhi")
        while data := self.rfile.read1(100):
            self.wfile.write(data.upper())
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Echo)
print(flush=True)
server.serve_forever()
"""


def with_echo(server, **asked):
    box = server.create(**asked)
    box.files("POST", "echo.py", ECHO)
    events = frames(box.start("python3 echo.py 2> /dev/null"))
    next(events), next(events)
    return box


def is_closed(connection):
    with contextlib.suppress(ConnectionResetError):
        while connection.recv(65536):
            continue
    return True


def test_a_port_gets_the_request_and_none_of_the_servers_secrets(each_net):
    with serving(each_net) as server:
        box = with_echo(server, network={"maskRequestHost": "localhost:${PORT}"})
        headers = {**box.headers, "E2b-Sandbox-Port": "8000", "X-API-Key": server.key,
                   "Authorization": "Bearer the-application's", "Origin": "http://a.test"}
        reply = server.open("POST", "/a%20b?c=%2F", bytes(3 << 20), headers)
        path, size, seen = json.load(reply)
        assert (reply.status, path, size) == (201, "/a%20b?c=%2F", 3 << 20)
        assert reply.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
        assert (seen["Authorization"], seen["Host"]) == (headers["Authorization"], "localhost:8000")
        assert server.key not in str(seen) and box.made["envdAccessToken"] not in str(seen)
        chunked = server.open("POST", "/", iter([b"ab", b"cde"]), {"Host": box.host(8000)})
        assert json.load(chunked)[1] == 5

        upgraded = each_net.connect(server.port)
        upgraded.sendall(f"GET / HTTP/1.1\r\nHost: {box.host(8000)}\r\nUpgrade: websocket\r\n"
                         "Connection: Upgrade\r\n\r\n".encode())
        stream = upgraded.makefile("rb")
        assert b"101" in stream.readline() and list(iter(stream.readline, b"\r\n"))
        upgraded.sendall(b" there")
        assert stream.read(8) == b"hi THERE"
        server.api("DELETE", box.path)
        assert is_closed(upgraded)


def test_a_sandboxs_id_opens_nothing(net):
    with serving(net) as server:
        box = with_echo(server)
        private = with_echo(server, network={"allowPublicTraffic": False})
        traffic = {"E2B-Traffic-Access-Token": private.made["trafficAccessToken"]}
        for method, path, headers, status in [
                ("POST", "/", {"Host": box.host(8000)}, 201),
                ("POST", "/", {"Host": f"8000-{box.id}.localhost"}, 403),
                ("POST", "/", {"Host": f"8000-{box.id}.{private.made['domain']}"}, 403),
                ("POST", "/", {"E2b-Sandbox-Id": box.id, "E2b-Sandbox-Port": "8000"}, 403),
                ("POST", "/", {"Host": private.host(8000)}, 403),
                ("POST", "/", {"Host": private.host(8000), **traffic}, 201),
                ("GET", "/files?path=echo.py", {"Host": box.host(49983)}, 401),
                ("GET", "/files?path=echo.py&signature=v1_a", {}, 401),
                ("GET", "/files?path=echo.py", {"Host": private.host(49983), **traffic}, 401),
                ("POST", "/process.Process/Start", {"E2b-Sandbox-Id": box.id}, 401),
                ("POST", "/execute", {"Host": private.host(49999), **traffic}, 401),
                ("GET", "/contexts", {"Host": private.host(49999)}, 401),
                ("GET", "/contexts", {"Host": private.host(49999), **traffic}, 200)]:
            assert server.ask(method, path, b"", headers)[0] == status, (path, headers)


def test_no_web_page_drives_the_server(net):
    with serving(net) as server:
        box = server.create()
        for origin in "http://a.test", "null", f"http://{box.host(8000)}":
            for method, path, headers in [("POST", "/sandboxes", {"X-API-Key": server.key}),
                                          ("OPTIONS", "/sandboxes", {}),
                                          ("POST", "/files?path=a", box.headers)]:
                reply = server.open(method, path, "{}", {**headers, "Origin": origin})
                assert reply.status == 403 and "Access-Control" not in str(reply.headers)
        assert "WWW-Authenticate" not in server.open("GET", "/sandboxes").headers
        assert server.metric("sandboxes_created_total") == 1


def test_a_sandbox_reaches_neither_the_server_nor_another_sandbox(net):
    with serving(net) as server:
        first, second = with_echo(server), server.create()
        script = "curl -s -o /dev/null -d a 127.0.0.1:%d; echo $?"
        assert net.bare("sh", "-c", script % server.port).stdout == first.sh(script % 8000) == "0\n"
        assert second.sh(script % server.port) == second.sh(script % 8000) == "7\n"


def test_bad_and_oversized_requests_are_refused_with_their_cause(net):
    with serving(net) as server:
        box = server.create()
        key = {"X-API-Key": server.key}
        for body, headers, status, cause in [
                (b"{", {}, 400, "not JSON"), (b"[]", {}, 400, "not a JSON object"),
                (b"[" * 5000, {}, 413, "levels"),
                (b"[" + b"0," * 30000 + b"0]", {}, 413, "values"),
                (None, {"Content-Length": str(1 << 40)}, 413, "limit of 32M"),
                (iter([bytes(1 << 20)] * 33), {}, 413, "limit of 32M"),
                (b"{}", {"Padding": "a" * 40000}, 431, "limit of 32K"),
                (b"{}", {"Content-Encoding": "br"}, 501, "compressed"),
                (json.dumps({"metadata": {"a": "b" * 70000}}), {}, 413, "metadata")]:
            answer = server.ask("POST", "/sandboxes", body, {**key, **headers})
            assert answer[0] == status and cause in answer[1]["message"]
        for body, code in [(b"\0\0\0\1\0{", "invalid_argument"),
                           (frame({"process": {"cmd": 1}}), "invalid_argument"),
                           (frame({"process": {"cmd": "missing"}}), "invalid_argument")]:
            reply = server.open("POST", "/process.Process/Start", body, box.headers)
            assert next(frames(reply))["error"]["code"] == code
        assert box.rpc("process.Process/Other")[1]["code"] == "unimplemented"
        assert box.rpc("filesystem.Filesystem/Remove")[1]["code"] == "invalid_argument"
        assert box.sh("echo alive") == "alive\n"


def test_long_commands_leave_room_for_the_rest(net):
    with serving(net) as server:
        box = server.create()
        pids = [next(frames(box.start("exec sleep 900")))["event"]["start"]["pid"]
                for _ in range(48)]
        assert box.run("true")[1]["code"] == "resource_exhausted"
        assert box.files("POST", "a", b"b")[0] == 200
        box.rpc("process.Process/SendSignal", process={"pid": pids[0]}, signal=9)
        eventually(lambda: box.run("true")[1].get("exitCode") == 0)


@pytest.mark.slow
def test_strangers_cannot_hold_the_connections(net):
    resource.setrlimit(resource.RLIMIT_NOFILE, (MOST_FILES, MOST_FILES))
    with serving(net) as server:
        known = server.connection()
        known.request("GET", "/sandboxes", headers={"X-API-Key": server.key})
        known.getresponse().read()
        strangers = [net.connect(server.port) for _ in range(2400)]
        for stranger in strangers[-100:]:
            with contextlib.suppress(ConnectionError):
                stranger.sendall(b"GET /health HTTP/1.1\r\nSlow: ")
        assert server.create().sh("echo served") == "served\n"
        assert all(map(is_closed, strangers))
        known.request("GET", "/sandboxes", headers={"X-API-Key": server.key})
        assert known.getresponse().status == 200


def test_clients_that_vanish_leave_nothing_behind(net):
    with serving(net) as server:
        helper = int(net.bare("pgrep", "-xP", str(server.process.pid), "cordon-http").stdout)
        status = pathlib.Path(f"/proc/{helper}/status")
        idle = next(line for line in status.read_text().splitlines() if line.startswith("Threads"))
        box = server.create()
        box.sh("head -c 20M /dev/zero > big")
        for path, body in [("/filesystem.Filesystem/WatchDir", frame({"path": "."})),
                           ("/process.Process/Start", frame({"process": {
                               "cmd": "sh", "args": ["-c", "head -c 20M /dev/zero; touch done"]}})),
                           ("/files?path=big", None)]:
            connection = server.connection()
            connection.request("POST" if body else "GET", path, body, box.headers)
            with connection.getresponse() as reply:
                reply.read(1)
            connection.close()
        eventually(lambda: box.sh("ls; pgrep -fc '^/.cordon-session file' || true")
                   == "big\ndone\n0\n")
        net.stack.close()
        eventually(lambda: idle in status.read_text().splitlines())


def test_a_burst_of_requests_waits_its_turn(each_net):
    def usual_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, MOST_FILES))

    with serving(each_net, preexec_fn=usual_limit) as server:
        box = server.create()
        for method, body, answer in ("POST", b"text", b"file"), ("GET", None, b"text"):
            connections = [server.connection() for _ in range(300)]
            for number, connection in enumerate(connections):
                connection.request(method, f"/files?path={number}", body, box.headers)
            assert all(answer in connection.getresponse().read() for connection in connections)


def test_one_key_leaves_room_for_the_others(net):
    with serving(net, "--concurrency", "4", keys=f"{FIRST_KEY}\n{SECOND_KEY} 1\n") as server:
        waiting = [server.connection() for _ in range(6)]
        for connection in waiting:
            connection.request("POST", "/run_code", json.dumps(
                {"language": "bash", "code": "sleep 900", "run_timeout": 900}),
                {"X-API-Key": FIRST_KEY})
        eventually(lambda: server.metric("sandboxes") == 3)
        theirs = [server.connection() for _ in range(3)]
        for connection in theirs:
            connection.request("POST", "/run_code", '{"language": "bash", "code": "true"}',
                               {"X-API-Key": SECOND_KEY})
        assert [json.load(each.getresponse())["status"] for each in theirs] == ["Success"] * 3
        net.stack.close()
        eventually(lambda: server.metric("sandboxes") == 0)


def test_unread_downloads_cannot_fill_the_disk(net):
    with serving(net, "--disk", "50M") as server:
        box = server.create()
        box.sh("head -c 30M /dev/zero > big")
        unread = server.open("GET", "/files?path=big", headers=box.headers)
        assert box.files("GET", "big")[0] == 429
        assert len(unread.read()) == 30 << 20
        eventually(lambda: box.files("GET", "big")[0] == 200)


def test_a_form_gives_the_same_files_however_it_arrives(net):
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="%s"\r\n\r\n'
    form = head % b"a\\\\%22b" + b"contents\r\n" + head % b"empty" + b"\r\n--b--\r\n"
    with serving(net) as server:
        box = server.create()
        for pieces in [form], [bytes([byte]) for byte in form]:
            written = server.ask("POST", "/files", iter(pieces), {
                **box.headers, "Content-Type": "multipart/form-data; boundary=b"})[1]
            assert [each["name"] for each in written] == ['a\\"b', "empty"]
            assert box.sh("cat *; rm *") == "contents"


@pytest.mark.needs("ipython")
def test_a_result_that_is_nested_too_deeply_ends_only_its_stream(net):
    code = ("import sys\nsys.setrecursionlimit(20000)\n"
            "sys.modules['cordon_results'].MOST_DEPTH = 5000\n"
            "x = {}\nfor _ in range(%d): x = {'a': x}\nx")
    with serving(net) as server:
        box = server.create()
        headers = {**box.headers, "E2b-Sandbox-Port": "49999"}
        assert b'"json"' in server.open("POST", "/execute", {"code": code % 5}, headers).read()
        with contextlib.suppress(http.client.IncompleteRead):
            deep = server.open("POST", "/execute", {"code": code % 1000}, headers).read()
            assert b'"json"' not in deep
        assert box.sh("echo alive") == "alive\n"
