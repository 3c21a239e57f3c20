"""`cordon serve` through E2B's own client, in a network that has only its loopback."""
import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator

from timing import BUILD, busy_ticks, cordon, in_own_network, report, seconds

MIB = 1 << 20


@contextlib.contextmanager
def serving(*flags: str) -> Iterator[int]:
    with subprocess.Popen(cordon("serve", "--listen", "0", *flags), stdout=subprocess.PIPE,
                          text=True) as server:
        assert server.stdout
        for _ in range(3):
            name, value = server.stdout.readline().split()[1].split("=")
            os.environ[name] = value
        try:
            yield server.pid
        finally:
            server.send_signal(signal.SIGHUP)
    assert server.returncode == 0


def client(*words: object) -> "subprocess.Popen[str]":
    return subprocess.Popen(["node", str(Path(__file__).with_name("serve_client.cjs")),
                             str(BUILD / "e2b-oldest"), *map(str, words)],
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def field(path: str, name: str) -> int:
    """Of a file in /proc; sizes are in bytes."""
    words = next(line for line in Path(path).read_text().splitlines()
                 if line.startswith(f"{name}:")).split()
    return int(words[1]) * (1024 if words[-1] == "kB" else 1)


def own_processes(server: int) -> list[int]:
    helper = subprocess.check_output(["pgrep", "-xP", str(server), "cordon-http"])
    return [server, int(helper)]


def latency() -> None:
    """After each of the client's rounds comes one `cordon run`."""
    with serving(), client("latency", 300) as node:
        assert node.stdin and node.stdout
        runs = []
        while (times := json.loads(node.stdout.readline())) is None:
            runs.append(seconds(cordon("run", "--", "true")))
            print(file=node.stdin, flush=True)
    for name, what, target in ("whole", "create, one command and kill", "4"), (
            "command", "a command in a live sandbox", "1"):
        report(what, {"serve": statistics.median(times[name]),
                      "cordon run": statistics.median(runs)}, target)


def machine_memory() -> int:
    """All that cannot be reclaimed, the kernel's too, and its caches of names and inodes."""
    return sum(field("/proc/meminfo", name) for name in (
        "AnonPages", "Shmem", "Slab", "KernelStack", "PageTables", "Percpu"))


def idle(count: int = 500) -> None:
    with serving():
        before = machine_memory()
        client("idle", count).communicate()
        time.sleep(2)
        each, ticks = (machine_memory() - before) / count, busy_ticks()
        time.sleep(10)
        share = (busy_ticks() - ticks) / os.sysconf("SC_CLK_TCK") / 10
    print(f"{count} idle sandboxes: {each / MIB:.2f} MiB each (target 3); {share:.0%} of a CPU")


def transfer() -> None:
    for size in 64, 1024:
        with serving() as server:
            times = json.loads(client("transfer", size).communicate()[0])
            peak = sum(field(f"/proc/{pid}/status", "VmHWM") for pid in own_processes(server))
        print(f"{size}M up in {times['upload']:.1f} s and down in {times['download']:.1f} s; "
              f"the server's peak was {peak / MIB:.1f} MiB")


def load(clients: int = 50) -> None:
    duration = int(os.environ.get("LOAD_SECONDS", "600"))
    with serving() as server, client("load", clients, duration) as node:
        for _ in range(5):
            time.sleep(duration / 5.1)
            pids = own_processes(server)
            memory = sum(field(f"/proc/{pid}/status", "RssAnon") for pid in pids)
            files = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
            print(f"the server has {memory / MIB:.1f} MiB and {files} descriptors", flush=True)
        print(f"{clients} clients for {duration} s: {node.communicate()[0].strip()}")


def main(*parts: str) -> None:
    subprocess.run(in_own_network(sys.executable, __file__, *parts), check=True)


if __name__ == "__main__":
    for part in sys.argv[1:]:
        globals()[part]()
