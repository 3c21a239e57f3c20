"""Where a job's time goes, from a trace of its system calls. It needs root, and x86-64."""
import contextlib
import os
import re
import statistics
import time
from pathlib import Path
from typing import Iterator, NamedTuple

from prepared import prepared_job
from timing import Task, bubblewrap, cordon, seconds

ROUNDS = 41
CLONES, WAIT, RMDIR, GETPGRP = (56, 435), 61, 84, 111
SETSID, PIVOT, UMOUNT, EXIT = 112, 155, 166, 231
EVENT = re.compile(r"\s*(.+)-\d+ +\[\d+\] \S+ +([\d.]+): sys_(enter|exit): NR (\d+)")
# Each phase ends at an event of that program, direction and call.
Phases = list[tuple[str, str, str, tuple[int, ...]]]
COLD: Phases = [
    ("Load cordon, make the plan, take a turn", "cordon", "enter", CLONES),
    ("Start init", "cordon-init", "enter", (SETSID,)),
    ("Namespaces and mounts", "cordon-init", "enter", (PIVOT,)),
    ("Leave the host's mounts", "cordon-init", "exit", (UMOUNT,)),
    ("Join the cgroups, Landlock, seccomp", "cordon-init", "enter", CLONES),
    ("The command", "true", "enter", (EXIT,)),
    ("Init and its namespaces end", "cordon", "exit", (WAIT,)),
    ("Measure, check, remove the cgroups", "cordon", "exit", (RMDIR,)),
    ("Record, log, exit", "python3", "enter", (GETPGRP,)),
]
PREPARED: Phases = [
    ("Prepared: compare, take a turn, send the command", "cordon-init", "enter", CLONES),
    ("The command", "true", "enter", (EXIT,)),
    ("Init and its namespaces end", "cordon-batch", "exit", (WAIT,)),
    ("Measure, check, remove the cgroups", "cordon-batch", "exit", (RMDIR,)),
    ("Record, log, reply", "python3", "enter", (GETPGRP,)),
]


class Event(NamedTuple):
    program: str
    time: float
    direction: str
    call: int


@contextlib.contextmanager
def tracing() -> Iterator[Path]:
    """An instance of its own, which sees only this process and its descendants."""
    instance = Path(f"/sys/kernel/tracing/instances/cordon-bench-{os.getpid()}")
    instance.mkdir()
    try:
        for file, value in (("buffer_size_kb", 4096), ("options/event-fork", 1),
                            ("set_event_pid", os.getpid()), ("events/raw_syscalls/enable", 1)):
            (instance / file).write_text(str(value))
        yield instance
    finally:
        instance.rmdir()


def trace_of(task: Task, instance: Path) -> list[Event]:
    trace = instance / "trace"
    trace.write_text("")
    (instance / "tracing_on").write_text("1")
    os.getpgrp()
    task() if callable(task) else seconds(task)
    os.getpgrp()
    (instance / "tracing_on").write_text("0")
    events = [Event(found[1], 1000 * float(found[2]), found[3], int(found[4]))
              for found in map(EVENT.match, trace.read_text().splitlines()) if found]
    marks = [at for at, event in enumerate(events)
             if event[::2] == ("python3", "enter") and event.call == GETPGRP]
    return events[marks[0]:marks[1] + 1]


def lengths(events: list[Event], phases: Phases) -> list[float]:
    ends = [events[0].time]
    for _, program, direction, calls in phases:
        times = [event.time for event in events
                 if event[::2] == (program, direction) and event.call in calls]
        is_first = SETSID in calls or (phases is PREPARED and calls == CLONES)
        ends.append(times[0] if is_first else times[-1])
    return [end - start for start, end in zip(ends, ends[1:])]


def compare(task: Task, phases: Phases, instance: Path, pause: float) -> None:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        time.sleep(pause)
        ours.append(lengths(trace_of(task, instance), phases))
        time.sleep(pause)
        events = trace_of(bubblewrap("/bin/true"), instance)
        theirs.append(events[-1].time - events[0].time)
    whole = statistics.median(theirs)
    for (name, *_), times in zip(phases, zip(*ours)):
        print(f"{name:<48} {statistics.median(times) / whole:5.2f}x bubblewrap   "
              f"({statistics.median(times):.2f} against {whole:.2f} ms)")


def main() -> None:
    with tracing() as instance:
        compare(cordon("run", "--", "/bin/true"), COLD, instance, 0)
        with prepared_job() as ask:
            compare(ask, PREPARED, instance, 0.03)


if __name__ == "__main__":
    main()
