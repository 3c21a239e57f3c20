"""Runs cordon so that one system call of one of its programs fails, or kills that program.

A seccomp filter shows each call of the whole process tree to this process, which lets it go on or
answers in the kernel's place. The shipped programs run unchanged.
"""
import collections
import contextlib
import ctypes
import dataclasses
import fcntl
import os
import select
import signal
import socket
import struct
import time

LIBC, LIBSECCOMP = ctypes.CDLL(None, use_errno=True), ctypes.CDLL("libseccomp.so.2")
LIBSECCOMP.seccomp_syscall_resolve_num_arch.restype = ctypes.c_char_p
RECEIVE, SEND = 0xc0502100, 0xc0182101
LOAD, IF_EQUAL, RETURN, ALLOW, NOTIFY = 0x20, 0x15, 0x06, 0x7fff0000, 0x7fc00000
HANDOVER_FD = 777
KILL, FULL = "kill", "full"
HOLDER = "cordon-manage hold-work"
# Their calls are not made to fail, but they are killed.
ENGINES = ("runsc", "qemu")
# These cannot fail, or still take effect when they do; and without memory cordon aborts.
UNWATCHED = """close exit exit_group getpid getppid gettid getuid geteuid getgid getegid umask uname
    rt_sigaction rt_sigprocmask rt_sigreturn futex sched_yield restart_syscall set_tid_address
    set_robust_list rseq arch_prctl brk mmap munmap mremap mprotect madvise clock_gettime
    shutdown""".split()

Call = collections.namedtuple("Call", "program name count")


def number_of(name):
    return LIBSECCOMP.seccomp_syscall_resolve_name(name.encode())


def install_filter():
    """All but the call that hands over the listener, which nobody could answer yet."""
    rules = [(LOAD, 0, 0, 0)]
    for number in filter(lambda number: number >= 0, map(number_of, UNWATCHED)):
        rules += [(IF_EQUAL, 0, 1, number), (RETURN, 0, 0, ALLOW)]
    rules += [(IF_EQUAL, 0, 3, number_of("sendmsg")), (LOAD, 0, 0, 16),
              (IF_EQUAL, 0, 1, HANDOVER_FD), (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, NOTIFY)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    if os.geteuid():
        LIBC.prctl(38, 1, 0, 0, 0)
    return LIBC.syscall(number_of("seccomp"), 1, 8,
                        struct.pack("HP", len(rules), ctypes.addressof(code)))


def become(command, env, output, channel):
    try:
        for number in signal.SIGPIPE, signal.SIGXFSZ:
            signal.signal(number, signal.SIG_DFL)
        for number, fd in enumerate([os.open(os.devnull, os.O_RDONLY), output, output]):
            os.dup2(fd, number)
        handover = socket.socket(fileno=os.dup2(channel.fileno(), HANDOVER_FD, inheritable=False))
        socket.send_fds(handover, [b"."], [install_filter()])
        os.execvpe(command[0], command, env)
    finally:
        os._exit(99)


def program_of(pid):
    with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as words:
        program, _, rest = words.read(4096).partition(b"\0")
        return HOLDER if rest.startswith(b"hold-work\0") else os.path.basename(program).decode()
    return ""


def stack_depth(pid):
    """Calls of one name at one depth nearly always come from the same place, by the same callers.
    A thread's stack starts on a page of its own. None if the kernel does not say."""
    with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat") as status, \
            open(f"/proc/{pid}/syscall") as call:
        start, pointer = int(status.read().rpartition(")")[2].split()[25]), call.read().split()[-2]
        depth = start - int(pointer, 16)
        return depth if 0 < depth < 1 << 20 else int(pointer, 16) % 4096


@dataclasses.dataclass
class Trial:
    """`fault` is a Call and an errno, or KILL, or FULL to have `fill` called there.
    `witness` gets the first process of the program `watched`, stopped. With no fault, `sites`
    gets the first call from each place in the code."""

    fault: tuple = (None, None)
    witness: object = None
    watched: str = "bash"
    fill: object = None
    calls: list = dataclasses.field(default_factory=list)
    counts: dict = dataclasses.field(default_factory=collections.Counter)
    sites: dict = dataclasses.field(default_factory=dict)
    struck: bool = False
    seen: object = None
    status: int = None
    output: str = ""

    def judge(self, pid, number):
        """The errno of this call, or 0 to let it go on."""
        program = program_of(pid)
        if program.startswith(self.watched) and self.witness and self.seen is None:
            try:
                self.seen = self.witness(pid)
            except OSError:
                if os.path.exists(f"/proc/{pid}/ns/mnt"):  # else it was killed while it waited
                    raise
        if not program.startswith(("cordon", *ENGINES)):
            return 0
        name = (LIBSECCOMP.seccomp_syscall_resolve_num_arch(0, number) or b"%d" % number).decode()
        self.counts[program, name] += 1
        call = Call(program, name, self.counts[program, name])
        if call != self.fault[0]:
            self.calls.append(call)
            if not self.fault[0] and not program.startswith(ENGINES):
                self.sites.setdefault((program, name, stack_depth(pid) or call.count), call)
            return 0
        self.struck = True
        if self.fault[1] == FULL:
            self.fill()
        elif self.fault[1] == KILL:
            os.kill(pid, signal.SIGKILL)
        else:
            return self.fault[1]
        return 0

    def answer(self, listener):
        request = bytearray(80)
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            fcntl.ioctl(listener, RECEIVE, request)
            id, pid, _, number = struct.unpack_from("QIIi", request)
            errno = self.judge(pid, number)
            fcntl.ioctl(listener, SEND, struct.pack("QqiI", id, 0, -errno, not errno))

    def serve(self, listener, child, seconds):
        """Until no process of the tree is left."""
        waits, deadline = select.poll(), time.monotonic() + seconds
        with open(os.pidfd_open(child)) as ended:
            waits.register(listener, select.POLLIN)
            waits.register(ended, select.POLLIN)
            while time.monotonic() < deadline:
                for fd, events in waits.poll(1000):
                    if fd != listener:
                        self.status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
                        waits.unregister(ended)
                    elif events & select.POLLIN:
                        self.answer(listener)
                    elif self.status is not None:
                        return
        if self.status is None:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        raise TimeoutError(f"some process is still there; cordon's status is {self.status}")

    def run(self, command, env, seconds=45):
        ours, theirs = socket.socketpair()
        with ours, theirs, open(os.memfd_create("output"), errors="replace") as output:
            if not (child := os.fork()):
                become(command, env, output.fileno(), theirs)
            theirs.close()
            with open(socket.recv_fds(ours, 1, 1)[1][0]) as listener:
                self.serve(listener.fileno(), child, seconds)
            output.seek(0)
            self.output = output.read()
        return self
