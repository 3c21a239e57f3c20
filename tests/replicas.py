"""Replicas of `cordon serve`, each in a network namespace of its own, around a sealed network."""
import contextlib
import signal
import subprocess

from harness import PATH
from sealed import SealedCordon
from serving import FIRST_KEY, SECOND_KEY, Server

PEER_KEY, PORT, PEER_PORT, NAME = "5e" * 20, 7420, 7421, "replicas.test"


class Replica(Server):
    def __init__(self, net, host):
        self.net, self.host, self.port, self.key = net, host, PORT, FIRST_KEY
        url = f"http://{host}:{PORT}"
        self.variables = {"E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_API_KEY": FIRST_KEY}

    def await_ready(self):
        self.printed = [self.process.stdout.readline() for _ in range(2)]
        assert all(self.printed), self.process.stderr.read()
        return self

    def end(self, number=signal.SIGINT):
        """What it has said."""
        self.process.send_signal(number)
        self.rest, said = self.process.communicate(timeout=4 * self.net.patience)
        return said


class Replicas:
    """The hosts file stands in for a headless Service."""

    def __init__(self, net):
        self.net, self.all, self.hosts = net, [], net.base / "hosts"
        self.other_hosts = self.hosts.read_text()
        self.as_owner = [word for word in net.enter if not word.startswith("--set")]
        (net.base / "host.conf").write_text("multi on\n")
        self.run("mount", "--bind", net.base / "host.conf", "/etc/host.conf")
        self.ip("link add hub type bridge", "address add 10.77.0.1/24 dev hub", "link set hub up")
        net.write("keys", f"{FIRST_KEY}\n{SECOND_KEY}\n")

    def run(self, *command, inside=None, **options):
        subprocess.run([*(inside or self.as_owner), *command], check=True, text=True,
                       env={"PATH": PATH}, **options)

    def ip(self, *lines, inside=None):
        self.run("ip", "-batch", "-", input="\n".join(lines), inside=inside)

    def list(self, *replicas):
        with open(self.hosts, "r+") as file:
            file.write(self.other_hosts + "".join(f"{each.host} {NAME}\n" for each in replicas))
            file.truncate()

    def machine(self):
        """A replica that has a network and a state folder, and no process yet."""
        net, number = self.net, len(self.all) + 2
        holder = net.stack.enter_context(subprocess.Popen(
            [*self.as_owner, "unshare", "--net", "sh", "-c", "echo; read line"], env={"PATH": PATH},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        holder.stdout.readline()
        replica = Replica(net, f"10.77.0.{number}")
        replica.link = f"to{number}"
        replica.inside = SealedCordon(net, holder.pid, None, net.stack)
        replica.inside.state = net.base / f"state{number}"
        replica.inside.env = {**net.env, "CORDON_STATE": str(replica.inside.state)}
        self.ip(f"link add {replica.link} type veth peer name eth0 netns {holder.pid}",
                f"link set {replica.link} master hub up")
        self.ip("link set lo up", f"address add {replica.host}/24 dev eth0", "link set eth0 up",
                inside=[word for word in replica.inside.enter if not word.startswith("--set")])
        self.all.append(replica)
        self.list(*self.all)
        return replica

    def launch(self, replica, *flags, peer_key=PEER_KEY, verifies=False):
        key_file = self.net.write(f"{replica.link}.key", peer_key)
        replica.process = replica.inside.start(
            "serve", "--listen", f"0.0.0.0:{PORT}", "--key-file", "keys", "--peers", NAME,
            "--peer-key-file", key_file, *["--no-verify"] * (not verifies), *flags)
        return replica

    def start(self, count, *flags, **options):
        launched = [self.launch(self.machine(), *flags, **options) for _ in range(count)]
        return [replica.await_ready() for replica in launched]


@contextlib.contextmanager
def replicas(net):
    group = Replicas(net)
    try:
        yield group
    finally:
        running = [each for each in group.all
                   if hasattr(each, "process") and each.process.poll() is None]
        for each in running:
            each.process.send_signal(signal.SIGINT)
        said = [each.process.communicate(timeout=4 * net.patience)[1] for each in running]
    assert not any(each.process.returncode for each in running), said
