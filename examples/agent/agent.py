#!/usr/bin/env python3
"""An agent's loop in a cordon session: run the tests, change the code, and run them again.

Usage: agent.py OUT [flags of `cordon session start`]

A fixed list of attempts stands in for the model. One of them never ends, and costs only its own
timeout. The code that passes leaves through the gate, into OUT.
"""
import json
import pathlib
import subprocess
import sys
import tempfile
from typing import Any, Dict, Iterator, List

TESTS = """\
from median import median
assert median([3, 1, 2]) == 2, "odd length"
assert median([4, 1, 3, 2]) == 2.5, "even length"
"""
ATTEMPTS = [
    "def median(xs):\n    return sorted(xs)[len(xs) // 2]\n",
    "import time\ndef median(xs):\n    time.sleep(50)\n",
    "import statistics\ndef median(xs):\n    return statistics.median(xs)\n",
]


def cordon_session(*words: str) -> Dict[str, Any]:
    """The answer has a status and notices, whether or not the request was granted."""
    done = subprocess.run(["cordon", "session", words[0], "--json", *words[1:]],
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    answer: Dict[str, Any] = json.loads(done.stdout)
    return answer


def insist(answer: Dict[str, Any]) -> Dict[str, Any]:
    if answer["status"] != 0:
        raise SystemExit(answer["status"])
    return answer


class Session:
    def __init__(self, flags: List[str]) -> None:
        self.id: str = insist(cordon_session("start", *flags))["id"]

    def write(self, name: str, text: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "file")
            path.write_text(text)
            insist(cordon_session("put", self.id, str(path), name))

    def run(self, *command: str) -> Dict[str, Any]:
        return cordon_session("exec", self.id, "--timeout", "3s", "--", *command)

    def fetch(self, name: str, folder: str) -> None:
        insist(cordon_session("get", self.id, name, folder))

    def stop(self) -> str:
        """Returns the verdict of the proof that it is gone."""
        return str(insist(cordon_session("stop", self.id))["record"]["cleanup"]["verdict"])


def model() -> Iterator[str]:
    """A real one would be shown each observation."""
    yield from ATTEMPTS


def observation(answer: Dict[str, Any]) -> str:
    lines: List[str] = answer["notices"] or answer.get("stderr", "").splitlines() or ["passed"]
    return lines[-1]


def main(out: str, flags: List[str]) -> int:
    session = Session(["--memory", "512M", "--idle-timeout", "1m", *flags])
    try:
        session.write("tests.py", TESTS)
        for number, code in enumerate(model(), 1):
            session.write("median.py", code)
            answer = session.run("python3", "-B", "tests.py")
            print(f"attempt {number}: {observation(answer)!r}")
            if answer["status"] == 0:
                session.fetch("median.py", out)
                return 0
        return 1
    finally:
        print(f"cleanup: {session.stop()}")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]) if len(sys.argv) > 1 else __doc__)
