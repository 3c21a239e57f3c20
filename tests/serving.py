"""`cordon serve` in a sealed network, and a plain client of its protocol."""
import base64
import contextlib
import http.client
import json
import shlex
import signal
import struct
import time
import urllib.parse

from harness import SLOWNESS

FIRST_KEY, SECOND_KEY = "e2b_" + "1a" * 20, "e2b_" + "2b" * 20


def frame(message):
    data = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(data)) + data


def frames(reply):
    while head := reply.read(5):
        yield json.loads(reply.read(struct.unpack(">BI", head)[1]))


def eventually(condition):
    give_up = time.monotonic() + 60 * SLOWNESS
    while not (value := condition()):
        assert time.monotonic() < give_up, "it never came about"
        time.sleep(0.03)
    return value


class Server:
    host = "127.0.0.1"

    def __init__(self, net, process):
        self.net, self.process = net, process
        lines = [process.stdout.readline() for _ in range(3)]
        assert all(lines), process.stderr.read()
        self.variables = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        self.key = self.variables["E2B_API_KEY"]
        self.port = urllib.parse.urlsplit(self.variables["E2B_API_URL"]).port

    def connection(self):
        connection = http.client.HTTPConnection(self.host, self.port)
        connection.sock = self.net.connect(self.port, self.host)
        connection.sock.settimeout(4 * self.net.patience)
        return connection

    def open(self, method, path, body=None, headers=None):
        connection = self.connection()
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body,
                           headers or {})
        return connection.getresponse()

    def ask(self, method, path, body=None, headers=None):
        """The status, and the body: parsed if it is JSON."""
        reply = self.open(method, path, body, headers)
        data = reply.read()
        is_json = reply.getheader("Content-Type") == "application/json"
        return reply.status, json.loads(data) if is_json else data

    def api(self, method, path, body=None, key=None):
        return self.ask(method, path, body, {"X-API-Key": key or self.key})

    def create(self, key=None, **body):
        status, made = self.api("POST", "/sandboxes", {"templateID": "base", **body}, key)
        assert status == 201, made
        return Sandbox(self, made)

    def run_code(self, code, language="python", **more):
        status, reply = self.api("POST", "/run_code", {"code": code, "language": language, **more})
        assert status == 200, reply
        return reply

    def metric(self, name):
        text = self.api("GET", "/metrics")[1].decode()
        return next(int(line.split()[1]) for line in text.splitlines()
                    if line.startswith(f"cordon_{name} "))


class Sandbox:
    def __init__(self, server, made):
        self.server, self.made, self.id = server, made, made["sandboxID"]
        self.path = f"/sandboxes/{self.id}"
        self.headers = {"E2b-Sandbox-Id": self.id, "E2b-Sandbox-Port": "49983",
                        "X-Access-Token": made["envdAccessToken"]}

    def host(self, port):
        return f"{port}-{self.id}.{self.made['domain']}"

    def rpc(self, method, **message):
        return self.server.ask("POST", f"/{method}", message, self.headers)

    def start(self, script, **config):
        """The reply, whose frames are the command's events."""
        process = {"cmd": "/bin/bash", "args": ["-c", script], **config}
        return self.server.open("POST", "/process.Process/Start",
                                frame({"process": process, "stdin": False}), self.headers)

    def run(self, script, **config):
        """Its stdout, and its end event or else the stream's error."""
        printed, end = b"", None
        for message in frames(self.start(script, **config)):
            event = message.get("event", {})
            printed += base64.b64decode(event.get("data", {}).get("stdout", ""))
            end = end or event.get("end") or message.get("error")
        return printed.decode(), end

    def sh(self, script):
        printed, end = self.run(script)
        assert end.get("exitCode") == 0, end
        return printed

    def files(self, method, path, body=None, headers=None):
        return self.server.ask(method, "/files?" + urllib.parse.urlencode({"path": path}), body,
                               {**self.headers, **(headers or {})})


@contextlib.contextmanager
def serving(net, *flags, keys=None, **options):
    """Ends the server afterwards, and then wants every sandbox proved gone."""
    if keys:
        flags = ("--key-file", net.write("keys", keys).name, *flags)
    with net.start("serve", "--listen", "127.0.0.1:0", *flags, **options) as process:
        try:
            yield Server(net, process)
        finally:
            was_running = process.poll() is None
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=4 * net.patience)[1]
        assert not was_running or process.returncode == 0, said
