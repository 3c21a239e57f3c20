"""What a job costs: start-up, jobs a second, memory, slowdown, and copying inputs."""
import os
import shutil
import subprocess
import time
from pathlib import Path

from timing import Command, bubblewrap, cordon, interleaved, report

TRUE = {"cordon": cordon("run", "--", "/bin/true"), "bubblewrap": bubblewrap("/bin/true")}


def start_up() -> None:
    interleaved(TRUE, 20)
    report("start-up, back to back", interleaved(TRUE, 500), "0.9")
    report("start-up, 200 ms apart", interleaved(TRUE, 60, lambda: time.sleep(0.2)), "0.9")


def throughput() -> None:
    jobs, cores = 500, len(os.sched_getaffinity(0))

    def many(command: Command) -> list[str]:
        return ["/bin/sh", "-c", f'seq {jobs} | xargs -P {cores} -I {{}} "$@"', "sh", *command]

    times = interleaved({name: many(command) for name, command in TRUE.items()}, 5,
                        lambda: time.sleep(0.5))
    report(f"time for {jobs} jobs on {cores} cores", times, "1.0")


def private_kib(pid: int) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_"))


def waiting_job() -> "subprocess.Popen[bytes]":
    job = subprocess.Popen(cordon("run", "--", "sh", "-c", "echo; read line"),
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert job.stdout
    job.stdout.readline()
    return job


def memory() -> None:
    """Beside another job, so that the programs' own files count as shared."""
    with waiting_job(), waiting_job() as job:
        helpers = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        total = private_kib(job.pid) + sum(private_kib(int(pid)) for pid in helpers)
    print(f"{'private memory of cordon and its init':<44} {total} KiB; target 2048")


def slowdown() -> None:
    jobs = {
        "CPU-bound job": ["/usr/bin/python3", "-c", "sum(n * n for n in range(10 ** 7))"],
        "2 million reads and writes":
            ["/bin/dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=1000000"],
        "reading all of /usr/include":
            ["/bin/sh", "-c", "find /usr/include -type f -exec cat {} + > /dev/null"],
    }
    for what, job in jobs.items():
        report(what, interleaved({"cordon": cordon("run", "--", *job), "no sandbox": job}, 7))


def inputs(scratch: Path) -> None:
    for count in 10_000, 100_000:
        source, copy = scratch / f"input-{count}", Path("/dev/shm") / f"{scratch.name}-copy"
        for number in range(count):
            folder = source / str(number // 100)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.txt").write_text(f"line {number}\n" * 100)
        commands = {"cordon": cordon("run", "--in", str(source), "--", "/bin/true"),
                    "cp -r": ["/bin/cp", "-r", str(source), str(copy)]}
        report(f"a job with {count:,} input files",
               interleaved(commands, 5, lambda: shutil.rmtree(copy, ignore_errors=True)))
        shutil.rmtree(copy, ignore_errors=True)
