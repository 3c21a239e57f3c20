"""From a request to its result, where the sandbox was built beforehand."""
import contextlib
import json
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from timing import Command, bubblewrap, busy_ticks, cordon, interleaved, report

SNIPPET = "import pandas\nprint(pandas.DataFrame({'a': [1, 2, 3]}).a.sum())"
Exchange = Callable[[object], tuple[Any, float]]


def await_idle() -> None:
    """Until the next sandbox is built. A machine that stays busy is given up on."""
    for _ in range(100):
        before = busy_ticks()
        time.sleep(0.1)
        if busy_ticks() - before <= 2:
            return


@contextlib.contextmanager
def conversation(command: Command, **options: Any) -> Iterator[Exchange]:
    """With a program that answers each line of JSON with one. An exchange gives its seconds too."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, **options) as process:
        def exchange(request: object) -> tuple[Any, float]:
            assert process.stdin and process.stdout
            line, start = json.dumps(request).encode() + b"\n", time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            answer = process.stdout.readline()
            elapsed = time.perf_counter() - start
            return json.loads(answer), elapsed

        yield exchange


@contextlib.contextmanager
def prepared_job(*flags: str, must_wait: bool = True) -> Iterator[Callable[[], float]]:
    """A line of a batch, whose result has its record and the proof that it is gone."""
    with conversation(cordon("batch", "--jobs=2", *flags, "-")) as exchange:
        def ask() -> float:
            result, elapsed = exchange({"command": ["/bin/true"]})
            assert result["status"] == 0 and ("prepared" in result["record"] or not must_wait)
            return elapsed

        await_idle()
        yield ask


def interpreter(scratch: Path) -> None:
    profile = scratch / "pandas.yaml"
    profile.write_text("version: 1\nname: pandas\nprepare:\n  python: [pandas]\n")
    with conversation(cordon("mcp", "--profile", str(profile))) as exchange:
        def call(tool: str, **arguments: str) -> tuple[Any, float]:
            reply, elapsed = exchange({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                                       "params": {"name": tool, "arguments": arguments}})
            return reply["result"]["structuredContent"], elapsed

        def ask() -> float:
            made, first = call("sandbox_create")
            cell, second = call("sandbox_run_code", sandbox_id=made["sandbox_id"], code=SNIPPET)
            gone, third = call("sandbox_destroy", sandbox_id=made["sandbox_id"])
            assert (cell["stdout"], gone["cleanup"]) == ("6\n", "pass")
            ends.append(third)
            return first + second

        ends: list[float] = []
        exchange({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
            "protocolVersion": "2025-06-18", "capabilities": {},
            "clientInfo": {"name": "bench", "version": "1"}}})
        report("prepared: create, and a cell with pandas", interleaved(
            {"cordon": ask, "no sandbox": ["/usr/bin/python3", "-c", SNIPPET]}, 15, await_idle),
            "0.1")
        print(f"destroying that sandbox then takes {sorted(ends)[len(ends) // 2] * 1000:.1f} ms")


def main(scratch: Path) -> None:
    baseline = bubblewrap("/bin/true")
    with prepared_job() as ask:
        report("prepared: request to result, 30 ms apart", interleaved(
            {"cordon": ask, "bubblewrap": baseline}, 300, lambda: time.sleep(0.03)), "0.3")
    with prepared_job(must_wait=False) as ask, \
            prepared_job("--prepare=0", must_wait=False) as cold:
        times = interleaved({"prepared": lambda: sum(ask() for _ in range(200)) / 200,
                             "--prepare 0": lambda: sum(cold() for _ in range(200)) / 200},
                            5, await_idle)
    report("prepared: one request after another", times)
    print(f"that is {1 / times['prepared']:.0f} jobs a second, sustained")
    interpreter(scratch)
