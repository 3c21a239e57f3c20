"""Runs a Python context's cells in IPython. code.h and base/cell.h describe its descriptors."""
from __future__ import annotations

import asyncio
import contextlib
import fcntl
import importlib
import io
import os
import re
import shutil
import signal
import site
import struct
import subprocess
import sys
import threading
from typing import Any

import cordon_results

REQUESTS, FRAMES, INTERRUPTS = 3, 4, 5
COLOURS = re.compile(r"\x1b\[[0-9;]*m")
MOST_OF_ERROR = 1 << 20
PRELOAD = b"CORDON_PRELOAD"


class Channel:
    """The daemon's pipes, and the interrupts that it sends."""

    def __init__(self) -> None:
        # Out of reach of code that closes or reuses the low numbers.
        self.requests, self.frames = (
            fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 20) for fd in (REQUESTS, FRAMES))
        os.closerange(REQUESTS, INTERRUPTS + 1)
        self.pid, self.lock = os.getpid(), threading.RLock()
        self.in_cell = self.sending = self.interrupt_waits = False

    def interrupt(self, *_: object) -> None:
        """Half a frame would break the channel, so an interrupt waits for its end."""
        self.interrupt_waits = self.in_cell and self.sending
        if self.in_cell and not self.sending:
            raise KeyboardInterrupt

    def send(self, kind: bytes, data: bytes = b"") -> None:
        if os.getpid() != self.pid:
            return
        is_main = threading.current_thread() is threading.main_thread()
        rest = memoryview(kind + struct.pack(">I", len(data)) + data)
        with self.lock:
            self.sending = is_main
            while rest:
                rest = rest[os.write(self.frames, rest):]
            self.sending = False
        if is_main and self.interrupt_waits:
            self.interrupt()

    def emit(self, event: dict[str, Any]) -> None:
        data = cordon_results.encode(event)
        flush()
        self.send(b"j", data)

    def receive(self) -> tuple[dict[bytes, bytes], str]:
        data = bytearray(b"\0")
        while not (data.endswith(b"\0") and 0 <= data.find(b"\0\0") < len(data) - 2):
            more = os.read(self.requests, 1 << 16)
            if not more:
                os._exit(0)
            data += more
        head, code = bytes(data[:-1]).split(b"\0\0", 1)
        pairs = (field.partition(b"=") for field in head.split(b"\0")[1:])
        return {name: value for name, _, value in pairs}, code.decode(errors="replace")


def flush() -> None:
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        with contextlib.suppress(Exception):
            stream.flush()


def line_buffered(fd: int) -> io.TextIOWrapper:
    """One write for each print(), even under PYTHONUNBUFFERED."""
    return io.TextIOWrapper(open(fd, "wb", closefd=False), "utf-8", "backslashreplace",
                            line_buffering=True)


def make_shell() -> Any:
    try:
        shells = importlib.import_module("IPython.core.interactiveshell")
    except ImportError as error:
        sys.exit(f"{sys.executable} cannot import IPython ({error}); install python3-ipython on "
                 "the host or in the image, or run: pip install ipython")
    config = importlib.import_module("traitlets.config").Config()
    config.HistoryManager.enabled = False
    config.HistoryManager.hist_file = ":memory:"
    config.PlainTextFormatter.max_seq_length = 0
    # The home folder may be the workspace.
    folder = "/tmp/.cordon-ipython"
    os.makedirs(folder, exist_ok=True)
    if not os.path.isdir(os.path.expanduser("~/.config/matplotlib")):
        os.environ.setdefault("MPLCONFIGDIR", "/tmp/.cordon-matplotlib")
    return shells.InteractiveShell.instance(config=config, ipython_dir=folder, colors="nocolor",
                                            display_page=True)


class Kernel:
    def __init__(self, channel: Channel) -> None:
        self.channel, self.shell = channel, make_shell()
        self.results = cordon_results.Results(self.shell, channel.emit)
        self.loop = asyncio.new_event_loop()
        self.flush_c = c_flusher()
        self.has_failed = False
        asyncio.set_event_loop(self.loop)
        self.shell._showtraceback = self.show_traceback
        self.shell.system = self.run_command
        self.shell.ask_exit = sys.exit
        self.shell.loop_runner = lambda coroutine: self.run_coroutine(coroutine)

    def show_traceback(self, kind: type, value: object, lines: list[str]) -> None:
        traceback = COLOURS.sub("", "\n".join(lines))
        if self.has_failed:
            print(traceback, file=sys.stderr)
            return
        self.has_failed = True
        try:
            text = str(value)
        except Exception:
            text = object.__repr__(value)
        self.channel.emit({"type": "error", "name": kind.__name__, "value": text[:MOST_OF_ERROR],
                           "traceback": traceback[-MOST_OF_ERROR:]})

    def run_command(self, command: str) -> None:
        """`!command`. IPython's own uses a terminal, which joins the streams and adds \\r."""
        flush()
        self.shell.user_ns["_exit_code"] = subprocess.call(
            self.shell.var_expand(command, depth=1), shell=True, executable=shutil.which("bash"))

    def run_coroutine(self, coroutine: Any) -> Any:
        """An interrupted cell is cancelled, or it would go on during the next one that awaits."""
        task = self.loop.create_task(coroutine)
        try:
            return self.loop.run_until_complete(task)
        except KeyboardInterrupt:
            task.cancel()
            return self.loop.run_until_complete(task)

    def run_interruptibly(self, code: str) -> None:
        try:
            self.channel.in_cell = True
            self.channel.send(b"b")
            self.shell.run_cell(code, store_history=True).raise_error()
        finally:
            self.channel.in_cell = False

    def run(self, code: str) -> None:
        self.has_failed = False
        signal.signal(signal.SIGINT, self.channel.interrupt)
        try:
            self.run_interruptibly(code)
        except BaseException as error:
            if not self.has_failed:
                self.show_traceback(type(error), error, [f"{type(error).__name__}: {error}"])
        flush()
        self.flush_c()
        # A child of the cell's fork() must not take the next cell.
        if os.getpid() != self.channel.pid:
            os._exit(0)


def c_flusher() -> Any:
    """C holds back what an extension prints to a pipe."""
    try:
        fflush = importlib.import_module("ctypes").CDLL(None).fflush
    except (ImportError, OSError, AttributeError):
        return lambda: None
    return lambda: fflush(None)


def preload(modules: bytes) -> None:
    """A module that fails here fails again, and is heard of, when a cell imports it."""
    for name in modules.decode().split():
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def find_new_packages() -> None:
    """The cell may import a file or a package that arrived a moment ago."""
    own = site.getusersitepackages()
    if site.ENABLE_USER_SITE and own not in sys.path and os.path.isdir(own):
        shared = [sys.path.index(path) for path in site.getsitepackages() if path in sys.path]
        sys.path.insert(min(shared, default=len(sys.path)), own)
        site.addsitedir(own)
    importlib.invalidate_caches()


def main() -> None:
    channel = Channel()
    sys.stdout, sys.stderr = line_buffered(1), line_buffered(2)
    kernel = Kernel(channel)
    sys.argv = [""]
    sys.path.insert(0, "")
    channel.send(b"y")
    while True:
        variables, code = channel.receive()
        find_new_packages()
        preload(variables.pop(PRELOAD, b""))
        with cordon_results.environment(variables):
            kernel.run(code)
        channel.send(b"z")
