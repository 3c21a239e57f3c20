"""A network of the test's own, with no way out, and a caller inside it.

Its hosts are addresses that are routed to its loopback. It has its own hosts file and resolver.
"""
import contextlib
import os
import socket
import subprocess
import sys

from harness import PATH, Cordon

PUBLIC, OTHER_PUBLIC, PRIVATE, OWN, RESOLVER = (
    "11.0.0.1", "11.0.0.2", "10.9.0.1", "11.0.1.1", "10.9.0.53")
FILES = {
    "hosts": f"127.0.0.1 localhost\n{PUBLIC} api.test a.wild.test b.a.wild.test wild.test\n"
             f"{PUBLIC} api.example.com proxy.golang.org storage.googleapis.com\n"
             f"{PUBLIC} api.openai.com generativelanguage.googleapis.com\n"
             f"{OTHER_PUBLIC} other.test\n{PRIVATE} inner.test\n{OWN} own.test\n",
    "resolv.conf": f"nameserver {RESOLVER}\noptions timeout:1 attempts:1\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
SETUP = f"""
ip -batch - <<END
link set lo up
address add {OWN}/32 dev lo
route add local 11.0.0.0/24 dev lo
route add local 10.9.0.0/24 dev lo
END
for name in {' '.join(FILES)}; do mount --bind "$0/$name" "/etc/$name"; done
if [ -d /run/nscd ]; then mount -t tmpfs none /run/nscd; fi
exec "$@"
"""
# It holds the namespaces, and makes sockets in them for servers that run in the test's process.
HOLDER = """
import socket
channel = socket.socket(fileno=0)
channel.send(b"ready")
while request := channel.recv(100):
    kind, host, port = request.split()
    with socket.socket(socket.AF_INET, int(kind)) as made:
        made.bind((host, int(port)))
        socket.send_fds(channel, [b"."], [made.fileno()])
"""


class SealedCordon(Cordon):
    """The same caller, with every command run in the sealed network."""

    def __init__(self, cordon, holder, channel, stack):
        vars(self).update(vars(cordon))
        self.channel, self.stack = channel, stack
        self.enter = ["nsenter", f"--target={holder}", "--net", "--mount", f"--wd={self.folder}"]
        if os.geteuid() != 0:
            self.enter += ["--user", "--preserve-credentials"]
        elif self.uid is not None:
            self.enter += [f"--setuid={self.uid}", f"--setgid={self.uid}"]

    def options(self, **options):
        return {key: value for key, value in super().options(**options).items()
                if key not in ("user", "group", "extra_groups")}

    def bare(self, *command, **options):
        return super().bare(*self.enter, *command, **options)

    def start(self, *words, **options):
        return subprocess.Popen([*self.enter, *self.command(*words)], **self.options(**options))

    def bind(self, host, port, kind=socket.SOCK_STREAM):
        self.channel.send(f"{int(kind)} {host} {port}".encode())
        made = socket.socket(fileno=socket.recv_fds(self.channel, 1, 1)[1][0])
        made.set_inheritable(False)
        return self.stack.enter_context(made)

    def connect(self, port, host="127.0.0.1"):
        made = self.bind("0.0.0.0", 0)
        made.settimeout(60)
        made.connect((host, port))
        return made


@contextlib.contextmanager
def sealed(cordon):
    for name, content in FILES.items():
        (cordon.base / name).write_text(content)
    unshare = ["unshare", "--net", "--mount"]
    if os.geteuid() != 0:
        unshare += ["--map-current-user", "--keep-caps"]
    channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    command = [*unshare, "sh", "-ec", SETUP, cordon.base, sys.executable, "-Sc", HOLDER]
    with subprocess.Popen(command, stdin=theirs, env={"PATH": PATH}) as holder, channel, \
            contextlib.ExitStack() as stack:
        theirs.close()
        assert channel.recv(10) == b"ready"
        yield SealedCordon(cordon, holder.pid, channel, stack)
