"""What tests set up around a job, and how they look at it from the host."""
import contextlib
import fcntl
import os
import pathlib
import pty
import secrets
import signal
import subprocess

from harness import said

OWN_MOUNTS = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["-c", "--keep-caps"])]
# A job that says it has started, then ends with its stdin.
WAIT = "echo ready; cat > /dev/null"


def fake_token():
    """Assembled here so that no scanner finds one in the source."""
    return "gh" + "p_" + "x7Kq9ZtR2mVb8LwN4cYs6HdJ3fGu5PaE1oTi"


def only_line(result):
    lines = said(result)
    assert len(lines) == 1, result.stderr
    return lines[0]


def at_terminal(caller, *words, streams=("stdout", "stderr"), **options):
    """The exit status, and all that those streams showed. It must fit in the terminal's buffer."""
    master, terminal = pty.openpty()
    result = caller(*words, **dict.fromkeys(streams, terminal), **options)
    os.close(terminal)
    shown = b""
    with open(master, "rb", 0) as screen, contextlib.suppress(OSError):
        while piece := screen.read(4096):
            shown += piece
    return result.returncode, shown.replace(b"\r\n", b"\n").decode()


def descendants(pid):
    children = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for path in pathlib.Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, path.read_text().split())
    return children + [below for child in children for below in descendants(child)]


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*")
                  if path.is_symlink() or not path.is_dir())


@contextlib.contextmanager
def started(cordon, *words, **options):
    """A cordon that is gone after the block, whatever the test did."""
    with cordon.start(*words, **{"stdin": subprocess.PIPE, **options}) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()
                process.wait()
                cordon("gc")


@contextlib.contextmanager
def running(cordon, script=WAIT, *flags):
    """The same for a job, once its script has printed "ready"."""
    with started(cordon, "run", *flags, "--", "sh", "-c", script) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        yield process


def finish(process):
    """Closes its stdin and collects the rest."""
    stdout, stderr = process.communicate(timeout=60)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


@contextlib.contextmanager
def unreadable(path):
    """A lease on the file fails each open that will not wait, even root's."""
    with open(path, "r+") as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield


def read_of_processes(file):
    """That file of /proc, by process id."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            found[int(pid)] = pathlib.Path("/proc", pid, file).read_text(errors="replace")
    return found


def helper_of(process, name):
    """The process id of one helper that this cordon started."""
    found = [pid for pid, status in read_of_processes("status").items()
             if f"\nPPid:\t{process.pid}\n" in status and status.startswith(f"Name:\t{name}\n")]
    assert len(found) == 1, found
    return found[0]


def after(setup, caller, *words, **env):
    """cordon, in a mount namespace where `setup` has run."""
    return caller.bare(*OWN_MOUNTS, "sh", "-c", f'{setup} && exec "$@"', "sh", caller.program,
                       *words, env=env)


class Sleeper:
    """A command that ends by itself within a minute, and that the host can find by its words."""

    def __init__(self):
        self.command = f"sleep 50.{secrets.randbelow(10 ** 12)}"

    def __str__(self):
        return self.command

    def pids(self):
        words = self.command.replace(" ", "\0") + "\0"
        return [pid for pid, line in read_of_processes("cmdline").items() if line == words]


def cgroups_of(*ids):
    names = {f"cordon-{id}" for id in ids}
    return [os.path.join(parent, name) for parent, folders, _ in os.walk("/sys/fs/cgroup")
            for name in folders if name in names]


def leases(cordon):
    return list(cordon.state.glob("running/*"))


def with_own_mounts(cordon, setup, script):
    """Runs `setup` in a new mount namespace, then `script` there with the caller's usual rights.
    In both, $0 is cordon."""
    if cordon.is_root:
        enter, drop = ["unshare", "--mount"], ""
    else:
        enter = ["unshare", "--map-current-user", "--keep-caps", "--mount"]
        drop = "setpriv --inh-caps=-all --ambient-caps=-all"
    return cordon.bare(*enter, "sh", "-ec", f'{setup}\nexec {drop} sh -c "$1" "$0"',
                       cordon.program, script)
