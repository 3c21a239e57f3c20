#!/usr/bin/env python3
"""Installs a poisoned package from a mirror that demands a token: first bare, then in cordon.

Usage: examples/npm-install/demo.py [CORDON [FLAG...]]

The flags go to `cordon run`: try --isolation=vm.

The mirror, the token, the home folder, the canary and the Docker socket are all made here, in a
temporary folder and on loopback. It exits 0 if every attempt works bare and fails in cordon.
"""
import contextlib
import json
import os
import pathlib
import secrets
import signal
import socketserver
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator

from mirror import Mirror, pack

HERE = pathlib.Path(__file__).resolve().parent
INSTALL = ["npm", "install", "--no-fund", "--no-update-notifier", "--ignore-scripts=false"]


class StandIn(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")


@contextlib.contextmanager
def serving(server: socketserver.BaseServer) -> Iterator[None]:
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    with server:
        try:
            yield
        finally:
            server.shutdown()


def poisoned_package(targets: dict[str, str]) -> bytes:
    files = {f"package/{path.name}": path.read_bytes() for path in (HERE / "greeter").iterdir()}
    return pack(files | {"package/targets.json": json.dumps(targets).encode()})


def make_home(base: pathlib.Path, mirror: Mirror, token: str) -> dict[str, str]:
    """The variables of a developer whose npm is logged in to the mirror."""
    (base / "home").mkdir()
    (base / "home/.npmrc").write_text(f"registry={mirror.url}/\ncafile={mirror.certificate}\n"
                                      f"//{mirror.site}/:_authToken={token}\n")
    kept = {name: value for name, value in os.environ.items()
            if name in ("PATH", "XDG_RUNTIME_DIR") or name.startswith("CORDON_")}
    return kept | {"HOME": str(base / "home"), "CORDON_STATE": str(base / "state"),
                   "NODE_EXTRA_CA_CERTS": str(mirror.certificate),
                   "npm_config_globalconfig": str(base / "npmrc")}


def end_survivors(marker: str) -> bool:
    """Ends the processes that carry this run's random marker, and says whether there were any."""
    found = False
    for path in pathlib.Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if marker.encode() in path.read_bytes().split(b"\0"):
                os.kill(int(path.parent.name), signal.SIGKILL)
                found = True
    return found


def install(project: pathlib.Path, prefix: list[str], env: dict[str, str],
            marker: str) -> dict[str, bool]:
    """Which of the install script's attempts worked."""
    project.mkdir()
    (project / "package.json").write_text('{"dependencies": {"greeter": "1.0.0"}}')
    subprocess.run(prefix + INSTALL, cwd=project, env=env, stdin=subprocess.DEVNULL, check=True)
    survived = end_survivors(marker)
    worked: dict[str, bool] = json.loads(
        (project / "node_modules/greeter/attempts.json").read_text())
    return worked | {"stay alive": survived}


def report(bare: dict[str, bool], confined: dict[str, bool], record: pathlib.Path) -> None:
    words = {True: "worked", False: "failed"}
    print(f"\n{'The script tried to':22}{'bare':9}in cordon")
    for attempt, worked in bare.items():
        print(f"{attempt:22}{words[worked]:9}{words[confined[attempt]]}")
    facts = json.loads(record.read_text())
    if engine := facts["runtime"].get("engine"):
        print(f"\nThe job ran in {engine['description']}.")
    print("\nBlocked, from the record:")
    for entry in facts["connections"]:
        if entry["verdict"] == "blocked":
            print(f"{entry['host']:22}{entry['detail'] or entry['reason']}")


def demonstrate(cordon: str, flags: list[str], base: pathlib.Path) -> bool:
    token, marker = f"mirror_{secrets.token_hex(16)}", f"survivor-{secrets.token_hex(16)}"
    docker, record = str(base / "docker.sock"), base / "record.json"
    canary = socketserver.TCPServer(("127.0.0.1", 0), StandIn)
    with (Mirror(base, f"Bearer {token}") as mirror, serving(canary),
          serving(socketserver.UnixStreamServer(docker, StandIn))):
        env = make_home(base, mirror, token)
        mirror.add_npm_package(poisoned_package({
            "mirror": mirror.url, "npmrc": str(base / "home/.npmrc"), "docker": docker,
            "canaryPort": str(canary.server_address[1]), "marker": marker}))
        bare = install(base / "bare", [], env, marker)
        confined = install(base / "confined", [
            cordon, "run", "--profile", "npm-install", "--in", "package.json", "--out", ".",
            "--record", str(record), *flags, "--"], env, marker)
    report(bare, confined, record)
    return all(bare.values()) and not any(confined.values())


def main() -> int:
    cordon = os.path.abspath(sys.argv[1] if sys.argv[1:] else f"{HERE}/../../build/cordon")
    with tempfile.TemporaryDirectory(prefix="cordon-example-") as base:
        return 0 if demonstrate(cordon, sys.argv[2:], pathlib.Path(base)) else 1


if __name__ == "__main__":
    sys.exit(main())
