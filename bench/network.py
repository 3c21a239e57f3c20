"""What egress costs, on loopback: bulk traffic, short connections, start-up and memory."""
import contextlib
import json
import os
import random
import socket
import ssl
import subprocess
import threading
import time
from pathlib import Path
from typing import Iterator

from start import private_kib
from timing import cordon, interleaved, report

MIB = 1 << 20
# Like an archive. Zeros would be unfairly quick to search for a secret.
BLOCK = random.Random(1).randbytes(MIB)
SECRET = "BENCH_TOKEN"
SHORT, AT_ONCE = 2000, 500
# Arguments: how many connections, and the port. They stay open until stdin ends.
HOLD = """
import socket, sys
held = [socket.create_connection(("127.0.0.1", sys.argv[2])) for _ in range(int(sys.argv[1]))]
for each in held:
    each.send(b"GET /0/held HTTP/1.1\\r\\n\\r\\n")
assert all(each.recv(100).startswith(b"HTTP/1.1 200") for each in held)
print("ready", flush=True)
sys.stdin.read()
"""


def answer(connection: socket.socket, context: ssl.SSLContext) -> socket.socket | None:
    """Sends N MiB for GET /N/NAME. Returns the connection if it is to be held open."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if connection.recv(1, socket.MSG_PEEK) == b"\x16":
        connection = context.wrap_socket(connection, server_side=True)
    _, blocks, name = connection.recv(4096).split()[1].split(b"/")
    closing = b"" if name == b"held" else b"Connection: close\r\n"
    connection.sendall(b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n"
                       % (closing, int(blocks) * MIB))
    for _ in range(int(blocks)):
        connection.sendall(BLOCK)
    if closing:
        connection.close()
    return None if closing else connection


@contextlib.contextmanager
def server(scratch: Path) -> Iterator[int]:
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=bench", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "server.pem"],
                   cwd=scratch, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(scratch / "server.pem", scratch / "key.pem")

    def serve() -> None:
        held = []
        with contextlib.suppress(OSError):
            while True:
                connection = listener.accept()[0]
                with contextlib.suppress(OSError, IndexError):
                    held.append(answer(connection, context))

    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def tinyproxy(scratch: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = scratch / "tinyproxy.conf"
    settings.write_text(f"Port {port}\nListen 127.0.0.1\nTimeout 60\nLogLevel Critical\n")
    with subprocess.Popen(["tinyproxy", "-d", "-c", settings], stdout=subprocess.DEVNULL) as proxy:
        try:
            time.sleep(0.3)
            yield f"http://127.0.0.1:{port}"
        finally:
            proxy.kill()


def curl(url: str, proxy: str = "") -> list[str]:
    return ["/usr/bin/curl", "-qsfk", "--fail-early", "-m", "60", "--noproxy", "", "-px", proxy,
            "-o", "/dev/null", url]


def with_secret(command: list[str]) -> list[str]:
    return ["/bin/sh", "-c", f'exec "$@" -H "Authorization: Bearer ${SECRET}"', "sh", *command]


def download_with_secret(grant: list[str], url: str) -> None:
    command = with_secret(curl(url))
    times = interleaved({"cordon": cordon("run", *grant, "--", *command), "direct": command}, 5)
    report("1 GiB of TLS that carries a secret", times, "1.8")


def memory(grant: list[str], port: int) -> None:
    command = cordon("run", *grant, "--", "/usr/bin/python3", "-c", HOLD, str(AT_ONCE),
                     str(port))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        if not job.stdout or job.stdout.readline() != b"ready\n":
            raise RuntimeError("the job could not hold its connections")
        helpers = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        total = private_kib(job.pid) + sum(private_kib(int(pid)) for pid in helpers)
    print(f"{f'private memory with {AT_ONCE} connections':<44} {total} KiB; target 32768")


def start_up(passed: list[str], secret: list[str]) -> None:
    grants: dict[str, list[str]] = {"none": [], "passed": passed, "secret": secret}
    times = interleaved({name: cordon("run", *grant, "--", "/bin/true")
                         for name, grant in grants.items()}, 100)
    added = (times["passed"] - times["none"]) * 1000
    print(f"{'start-up added by a host':<44} {added:.1f} ms; target 5", flush=True)
    report("starting a job that has a secret",
           {"cordon": times["secret"], "no secret": times["none"]}, "1.6")


def main(scratch: Path) -> None:
    for name in "https_proxy", "HTTPS_PROXY":
        os.environ.pop(name, None)
    os.environ[SECRET] = random.Random(2).randbytes(20).hex()
    with server(scratch) as port, tinyproxy(scratch) as proxy:
        host, profile = f"127.0.0.1:{port}", scratch / "narrow.json"
        profile.write_text(json.dumps({"version": 1, "name": "bench", "network": [
            {"host": "127.0.0.1", "port": port, "private": True, "methods": ["GET"], "why": "speed"}
        ]}))
        passed = ["--allow-private", host]
        ended = ["--profile", str(profile), "--ca", str(scratch / "server.pem")]
        secret = [*passed, "--secret", f"{SECRET}@{host}", "--ca", str(scratch / "server.pem")]
        for what, grant, url, through, target in [
            ("1 GiB passed through", passed, f"http://{host}/1024/a", "", "2.0"),
            ("1 GiB of TLS passed through", passed, f"https://{host}/1024/a", "", "2.0"),
            ("1 GiB of TLS ended", ended, f"https://{host}/1024/a", "", ""),
            (f"{SHORT} short connections", passed, f"http://{host}/0/[1-{SHORT}]", proxy, "1.0"),
            ("200 short connections, TLS ended", ended, f"https://{host}/0/[1-200]", "", ""),
        ]:
            commands = {"cordon": cordon("run", *grant, "--", *curl(url)),
                        "tinyproxy" if through else "direct": curl(url, through)}
            report(what, interleaved(commands, 5), target)
        download_with_secret(secret, f"https://{host}/1024/a")
        start_up(passed, secret)
        memory(passed, port)
