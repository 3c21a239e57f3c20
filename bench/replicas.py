"""What a forward costs, and what grows with the number of replicas. They share one loopback.

The client is plain HTTP, since the time of E2B's own would hide the difference."""
import contextlib
import http.client
import json
import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator

from serve import field
from timing import cordon, in_own_network, interleaved, report

KEY, PORT = "e2b_" + "1a" * 20, 7420
COMMAND = json.dumps({"process": {"cmd": "/bin/true"}}).encode()


class Replica:
    def __init__(self, host: str, process: "subprocess.Popen[bytes]") -> None:
        self.process, self.link = process, http.client.HTTPConnection(host, PORT)

    def ask(self, method: str, path: str, body: bytes | None = None, **headers: str) -> bytes:
        self.link.request(method, path, body, {"X-API-Key": KEY, **headers})
        reply = self.link.getresponse()
        assert reply.status < 300
        return reply.read()

    def seconds(self, method: str, path: str, body: bytes | None = None, **headers: str) -> float:
        start = time.perf_counter()
        self.ask(method, path, body, **headers)
        return time.perf_counter() - start

    def processes(self) -> list[int]:
        helpers = subprocess.check_output(
            ["pgrep", "-xP", str(self.process.pid), "cordon-(http|peers)"])
        return [self.process.pid, *map(int, helpers.split())]

    def cpu_seconds(self) -> float:
        fields = [Path(f"/proc/{pid}/stat").read_text().split() for pid in self.processes()]
        return sum(int(each[13]) + int(each[14]) for each in fields) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def replicas(scratch: Path, count: int) -> Iterator[list[Replica]]:
    hosts = [f"127.0.1.{number}" for number in range(1, count + 1)]
    (scratch / "keys").write_text(KEY)
    (scratch / "peer").write_text("5e" * 20)
    with contextlib.ExitStack() as stack:
        started = []
        for host in hosts:
            others = [f"--peers={each}" for each in (host, *hosts)]
            process = stack.enter_context(subprocess.Popen(
                cordon("serve", f"--listen={host}:{PORT}", f"--key-file={scratch}/keys", *others,
                       f"--peer-key-file={scratch}/peer", "--no-verify",
                       f"--prepare={2 if count < 10 else 0}"),
                env={**os.environ, "CORDON_STATE": str(scratch / host)}, stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL))
            stack.callback(process.send_signal, signal.SIGHUP)
            assert process.stdout and process.stdout.readline()
            started.append(Replica(host, process))
        yield started


def forwards(scratch: Path) -> None:
    with replicas(scratch, 3) as (owner, front, _):
        made = json.loads(owner.ask("POST", "/sandboxes", b'{"timeout": 900}'))
        path = f"/sandboxes/{made['sandboxID']}"
        inside = {"E2b-Sandbox-Id": made["sandboxID"], "X-Access-Token": made["envdAccessToken"]}
        framed = struct.pack(">BI", 0, len(COMMAND)) + COMMAND
        requests: list[tuple[str, int, str, str, bytes | None, dict[str, str]]] = [
            ("a sandbox's details", 2000, "GET", path, None, {}),
            ("a command", 500, "POST", "/process.Process/Start", framed, inside),
            ("a 256M upload", 7, "POST", "/files?path=big", os.urandom(1 << 20) * 256, inside)]
        for what, rounds, method, target, body, headers in requests:
            report(f"forwarded: {what}", interleaved({
                "forwarded": lambda: front.seconds(method, target, body, **headers),
                "direct": lambda: owner.seconds(method, target, body, **headers)}, rounds))
        before = front.cpu_seconds(), owner.cpu_seconds()
        for _ in range(10000):
            front.ask("GET", path)
        print(f"CPU for a forward: {(front.cpu_seconds() - before[0]) / 10:.2f} ms where it "
              f"arrives, and {(owner.cpu_seconds() - before[1]) / 10:.2f} ms at the owner")


def growth(scratch: Path, count: int) -> None:
    with replicas(scratch, count) as group:
        for replica in group:
            replica.ask("POST", "/sandboxes", b'{"timeout": 900}')
        assert len(json.loads(group[0].ask("GET", "/v2/sandboxes"))) == count
        before = sum(each.cpu_seconds() for each in group)
        times = sorted(group[0].seconds("GET", "/v2/sandboxes") for _ in range(201))
        busy = sum(each.cpu_seconds() for each in group)
        time.sleep(10)
        idle = (sum(each.cpu_seconds() for each in group) - busy) / count / 10
        memory = sum(field(f"/proc/{pid}/status", "RssAnon") for pid in group[-1].processes())
    print(f"{count} replicas: a list takes {times[100] * 1000:.1f} ms, and "
          f"{(busy - before) / 0.201:.1f} ms of CPU in all; an idle replica has "
          f"{memory / (1 << 20):.1f} MiB and {idle:.2%} of a CPU")


def main(scratch: Path) -> None:
    subprocess.run(in_own_network(sys.executable, __file__, str(scratch)), check=True)


if __name__ == "__main__":
    forwards(Path(sys.argv[1]))
    for size in 3, 100:
        growth(Path(sys.argv[1]), size)
