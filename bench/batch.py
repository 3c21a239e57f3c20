"""Jobs a second in a batch, and its memory as it grows."""
import json
import os
import subprocess
import time
from pathlib import Path

from timing import bubblewrap, cordon, interleaved

CORES = len(os.sched_getaffinity(0))


def write_batch(path: Path, lines: int) -> str:
    with path.open("w") as file:
        for number in range(lines):
            print(json.dumps({"id": number, "command": ["/bin/true"]}), file=file)
    return str(path)


def throughput(scratch: Path) -> None:
    jobs = 500
    commands = {
        "cordon": cordon("batch", write_batch(scratch / "jobs.jsonl", jobs), f"--jobs={CORES}"),
        "bubblewrap": ["/bin/sh", "-c", f'seq {jobs} | xargs -P {CORES} -I {{}} "$@"', "sh",
                       *bubblewrap("/bin/true")],
    }
    ours, theirs = (jobs / seconds
                    for seconds in interleaved(commands, 9, lambda: time.sleep(0.5)).values())
    print(f"{f'batch: jobs a second on {CORES} cores':<44} {ours / theirs:5.2f}x bubblewrap   "
          f"({ours:.0f} against {theirs:.0f}); target at least 1.2", flush=True)


def peak_kib(pid: int) -> int:
    """Of the batch and its workers together."""
    workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(int(line.split()[1]) for each in [str(pid), *workers]
               for line in Path(f"/proc/{each}/status").read_text().splitlines()
               if line.startswith("VmHWM:"))


def memory(scratch: Path) -> None:
    """The input stays open, so that every process is still there to be measured."""
    peaks, answered = [], 0
    with subprocess.Popen(cordon("batch", "-", f"--jobs={CORES}", "--prepare=0"),
                          stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as batch:
        assert batch.stdin and batch.stdout
        for lines in 10_000, 30_000:
            with subprocess.Popen(["cat", write_batch(scratch / "jobs.jsonl", lines - answered)],
                                  stdout=batch.stdin):
                for answered in range(answered + 1, lines + 1):
                    assert json.loads(batch.stdout.readline())["status"] == 0
            peaks.append(peak_kib(batch.pid))
    print(f"{'batch: peak memory after 30,000 jobs':<44} {peaks[1] / peaks[0]:5.2f}x 10,000 jobs  "
          f"({peaks[1]} against {peaks[0]} KiB)", flush=True)
