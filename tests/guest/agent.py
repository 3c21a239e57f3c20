"""Runs inside the guest: one JSON line in for each script, and one out with its result."""
import json
import os
import signal
import subprocess
import sys


def contents(fd: int) -> str:
    with open(fd, "rb") as file:
        file.seek(0)
        return file.read().decode(errors="replace")


def run(script: str, timeout: float) -> dict[str, object]:
    # Files, not pipes: a script may leave a process running that holds them.
    out, err = os.memfd_create("stdout"), os.memfd_create("stderr")
    shell = subprocess.Popen(["sh", "-c", script], stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                             start_new_session=True)
    try:
        status = shell.wait(timeout)
    except subprocess.TimeoutExpired:
        os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
        status = None
    return {"status": status, "stdout": contents(out), "stderr": contents(err)}


if __name__ == "__main__":
    print("{}", flush=True)
    for line in sys.stdin:
        print(json.dumps(run(**json.loads(line))), flush=True)
