"""Start-up against bubblewrap inside the cgroup v2 guest, as root and as a logged-in user."""
import json
import os
import pathlib
import shutil
import statistics
import subprocess
import sys
import time

ROUNDS, WARM_UP = 40, 3
COMMANDS = {
    "cordon": ["cordon", "run", "--strict", "--", "/bin/true"],
    "bwrap": ["bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr",
              "--symlink", "usr/bin", "/bin", "--symlink", "usr/lib", "/lib",
              "--symlink", "usr/lib64", "/lib64", "--proc", "/proc", "--dev", "/dev",
              "--tmpfs", "/tmp", "/bin/true"],
}


def milliseconds(command: list[str]) -> float:
    program = shutil.which(command[0]) or command[0]
    started = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(program, command, os.environ), 0)
    if status:
        raise RuntimeError(f"{command[0]} failed")
    return (time.perf_counter() - started) * 1000


def medians() -> dict[str, float]:
    """Runs inside the guest. The commands take turns, so both meet the same noise."""
    rounds = [{name: milliseconds(command) for name, command in COMMANDS.items()}
              for _ in range(WARM_UP + ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds[WARM_UP:]) for name in COMMANDS}


def main() -> None:
    # A process of its own: there, `guest` is the tests' package and not this file.
    tests = pathlib.Path(__file__).resolve().parent.parent / "tests"
    inside = "python3 /opt/cordon/bench/guest.py --inside"
    traced = ("mount -t tracefs none /sys/kernel/tracing; "
              "CORDON=$(command -v cordon) python3 /opt/cordon/bench/phases.py")
    printed = subprocess.run(
        [sys.executable, "-m", "guest", "--root", inside, "--user", inside, "--root", traced],
        cwd=tests, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    print(*printed[2:], sep="\n")
    for who, line in zip(["root", "a logged-in user"], printed):
        times = json.loads(line)
        print(f"start-up in the v2 guest, as {who}: {times['cordon'] / times['bwrap']:.2f}x "
              f"bubblewrap ({times['cordon']:.0f} ms against {times['bwrap']:.0f} ms, emulated)")


if __name__ == "__main__":
    if sys.argv[1:] == ["--inside"]:
        print(json.dumps(medians()))
    else:
        main()
