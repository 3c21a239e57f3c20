"""Timing commands against each other. Only ratios within one run mean anything."""
import os
import random
import shutil
import statistics
import time
from pathlib import Path
from typing import Callable, Mapping, Sequence, Union

BUILD = Path(__file__).resolve().parent.parent / "build"
Command = Sequence[str]
# A command, or a function that does the work and says how long that took.
Task = Union[Command, Callable[[], float]]


def cordon(*words: str) -> list[str]:
    return [os.environ.get("CORDON", str(BUILD / "cordon")), *words]


def bubblewrap(*command: str) -> list[str]:
    """The least that gives a job what cordon does: /usr, /proc, /dev and a /tmp."""
    links = [word for name in ("bin", "lib", "lib64") for word in
             ("--symlink", f"usr/{name}", f"/{name}")]
    return [shutil.which("bwrap") or "bwrap", "--unshare-all", "--ro-bind", "/usr", "/usr", *links,
            "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", *command]


def in_own_network(*command: str) -> list[str]:
    """Where there is only a loopback."""
    as_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    return ["unshare", "--net", *as_user, "sh", "-c", 'ip link set lo up && exec "$@"', "sh",
            *command]


def busy_ticks() -> int:
    ticks = list(map(int, Path("/proc/stat").read_text().split()[1:8]))
    return sum(ticks) - ticks[3] - ticks[4]


def seconds(command: Command, statuses: Sequence[int] = (0,)) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
    words, environment = list(command), dict(os.environb)
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(words[0], words, environment, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) not in statuses:
        raise RuntimeError(f"{command} ended with {os.waitstatus_to_exitcode(status)}")
    return elapsed


def sampled(tasks: Mapping[str, Task], rounds: int, before: Callable[[], object] = lambda: None,
            statuses: Sequence[int] = (0,)) -> dict[str, list[float]]:
    """The order is shuffled, so each pays for the other's leftovers."""
    times: dict[str, list[float]] = {name: [] for name in tasks}
    shuffler = random.Random(1)
    for _ in range(rounds):
        for name, task in shuffler.sample(list(tasks.items()), len(tasks)):
            before()
            times[name].append(task() if callable(task) else seconds(task, statuses))
    return times


def interleaved(tasks: Mapping[str, Task], rounds: int, before: Callable[[], object] = lambda: None,
                statuses: Sequence[int] = (0,)) -> dict[str, float]:
    """Median seconds of each."""
    return {name: statistics.median(times)
            for name, times in sampled(tasks, rounds, before, statuses).items()}


def report(what: str, times: Mapping[str, float], target: str = "") -> None:
    """The first time as a ratio to the second."""
    (_, ours), (name, theirs) = times.items()
    print(f"{what:<44} {ours / theirs:5.2f}x {name:<12} "
          f"({ours * 1000:.1f} against {theirs * 1000:.1f} ms){target and '; target ' + target}",
          flush=True)
