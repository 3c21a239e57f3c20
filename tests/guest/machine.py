"""Boots the guest under emulation, and runs shell scripts in it."""
import contextlib
import json
import os
import pathlib
import socket
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

from guest import image

BUILD = image.ROOT / os.environ.get("CORDON_BUILD", "build")
SHARED = ("bench", "examples", "profiles", "schemas", "tests", "pytest.ini")
BOOT_SECONDS = 300
# Without the timer settings, an emulated microvm hangs while it measures its clock.
# With random addresses, QEMU translates each program anew every time that it runs.
KERNEL_OPTIONS = ("console=ttyS0", "quiet", "panic=-1", "tsc_early_khz=2000000", "tsc=reliable",
                  "mitigations=off", "cryptomgr.notests", "norandmaps")


class Account:
    """Runs scripts as one user, in one cgroup, one at a time."""

    def __init__(self, channel: socket.socket, console: pathlib.Path) -> None:
        self.channel, self.console = channel, console
        self.lines = channel.makefile("rb")

    def receive(self, seconds: float) -> Any:
        self.channel.settimeout(seconds)
        with contextlib.suppress(OSError):
            if line := self.lines.readline():
                return json.loads(line)
        shown = self.console.read_text(errors="replace")[-4000:]
        raise RuntimeError(f"the guest does not answer; its console ends with:\n{shown}")

    def run(self, script: str, timeout: float = 120) -> subprocess.CompletedProcess[str]:
        self.channel.sendall(json.dumps({"script": script, "timeout": timeout}).encode() + b"\n")
        answer = self.receive(timeout + 60)
        if answer["status"] is None:
            raise subprocess.TimeoutExpired(script, timeout, answer["stdout"], answer["stderr"])
        return subprocess.CompletedProcess(script, answer["status"], answer["stdout"],
                                           answer["stderr"])

    def output(self, script: str, timeout: float = 120) -> str:
        """What a script prints, if every command of it succeeds."""
        done = self.run("set -e\n" + script, timeout)
        if done.returncode:
            raise RuntimeError(f"{script}\ngave {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout.strip()


class Guest:
    """`root` is in a system service. `user` is in a login session, as over ssh."""

    def __init__(self, root: Account, user: Account) -> None:
        self.root, self.user = root, user


def open_to_all(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return None if entry.name.endswith("__pycache__") else entry


def pack(path: pathlib.Path, more_files: Sequence[str]) -> None:
    """What the guest finds in /opt/cordon."""
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
        for program in BUILD.glob("cordon*"):
            if program.is_file():
                archive.add(program, f"build/{program.name}", filter=open_to_all)
        for name in *SHARED, *more_files:
            if (image.ROOT / name).exists():
                archive.add(image.ROOT / name, name, filter=open_to_all)


def qemu_command(files: pathlib.Path, scratch: pathlib.Path, ports: Sequence[int],
                 kernel_options: Sequence[str], cpus: int, memory: str,
                 parallel: bool) -> list[str]:
    command = [
        "setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64",
        "-accel", "tcg,thread=multi" if parallel else "tcg,thread=single",
        "-M", "microvm,acpi=on,rtc=on,pit=on,pic=on", "-cpu", "Westmere" if parallel else "max",
        "-smp", str(cpus), "-m", memory,
        "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none",
        "-serial", f"file:{scratch / 'console'}", "-kernel", str(files / "kernel"),
        "-initrd", str(files / "initrd"), "-append", " ".join([*KERNEL_OPTIONS, *kernel_options]),
    ]
    for number, disk in enumerate([files / "root.ext4", scratch / "shared.tar"]):
        command += ["-drive", f"id=disk{number},file={disk},format=raw,if=none,snapshot=on",
                    "-device", f"virtio-blk-device,drive=disk{number}"]
    command += ["-device", "virtio-serial-device"]
    for number, fd in enumerate(ports, 1):
        command += ["-chardev", f"socket,id=port{number},fd={fd}",
                    "-device", f"virtserialport,chardev=port{number},nr={number}"]
    return command


@contextlib.contextmanager
def boot(kernel_options: Sequence[str] = (), packages: Sequence[str] = (), cpus: int = 1,
         memory: str = "2G", more_files: Sequence[str] = (),
         release: str | None = None, parallel: bool = False, network: Sequence[str] = (),
         ports: Sequence[int] = ()) -> Iterator[Guest]:
    """A fresh guest, with `cordon` on its PATH. Nothing that it writes outlives it.

    `network` is the command that enters a sealed network. The guest then has that one's loopback
    as 10.0.2.2, and its own `ports` appear there. `parallel` is for heavy work: each CPU gets
    a thread, and has no AVX, which is slow to emulate."""
    files = image.prepare(packages, release)
    with contextlib.ExitStack() as stack:
        scratch = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pack(scratch / "shared.tar", more_files)
        (scratch / "console").touch()
        ours, theirs = zip(socket.socketpair(), socket.socketpair())
        fds = [end.fileno() for end in theirs]
        command = qemu_command(files, scratch, fds, kernel_options, cpus, memory, parallel)
        if network:
            forwards = "".join(f",hostfwd=tcp:127.0.0.1:{port}-:{port}" for port in ports)
            command = [*network, *command, "-netdev", f"user,id=net{forwards}",
                       "-device", "virtio-net-device,netdev=net"]
        qemu = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=fds))
        stack.callback(qemu.kill)
        for end in theirs:
            end.close()
        accounts = [Account(stack.enter_context(end), scratch / "console") for end in ours]
        for account in accounts:
            stack.callback(account.lines.close)
            account.receive(BOOT_SECONDS)
        yield Guest(*accounts)
