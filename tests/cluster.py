"""A Slurm cluster of two nodes, in a network that has no way out. `make slurm` unpacks it."""
import contextlib
import os
import pwd
import subprocess

from harness import PATH, ROOT, wait_for

SLURM = ROOT / "build/slurm/usr"
NODES = {"one": 6818, "two": 6819}
SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/linear
ReturnToService=0
KillWait=5
SchedulerParameters=sched_interval=1,batch_sched_delay=0,max_array_tasks=4
SlurmdParameters=config_overrides
{nodes}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Cluster:
    def __init__(self, net):
        self.net = net

    def ask(self, *command):
        result = self.net.bare(*command)
        assert result.returncode == 0, result.stderr
        return result.stdout.split()

    def set(self, node, state):
        self.ask("scontrol", "update", f"NodeName={node}", f"State={state}", "Reason=test")

    def is_idle(self):
        return self.ask("sinfo", "--noheader", "--Node", "--format=%T") == ["idle"] * len(NODES)

    def tasks(self, states="pending,running,completing"):
        return self.ask("squeue", "--noheader", "--array", f"--states={states}", "--format=%i")


@contextlib.contextmanager
def daemon(net, log, *command):
    with log.open("w") as output, subprocess.Popen(
            [*net.enter, *command], **net.options(stdout=output, stderr=output)) as process:
        try:
            yield
        finally:
            process.terminate()


@contextlib.contextmanager
def cluster(net):
    assert SLURM.is_dir(), "run: make slurm"
    folder = net.base / "slurm"
    (folder / "state").mkdir(parents=True)
    (folder / "key").write_bytes(os.urandom(32))
    (folder / "key").chmod(0o600)
    (folder / "slurm.conf").write_text(SETTINGS.format(
        folder=folder, host=os.uname().nodename.split(".")[0], user=pwd.getpwuid(os.getuid())[0],
        nodes="\n".join(f"NodeName={name} NodeAddr=127.0.0.1 Port={port} CPUs=2"
                        for name, port in NODES.items())))
    net.env = {**net.env, "SLURM_CONF": str(folder / "slurm.conf"),
               "PATH": f"{SLURM}/bin:{SLURM}/sbin:{PATH}"}
    made = Cluster(net)
    with contextlib.ExitStack() as stack:
        def start(name, *command):
            stack.enter_context(daemon(net, folder / f"{name}.log", *command))

        start("munge", "munged", "--foreground", "--force", f"--socket={folder}/munge.socket",
              *(f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")))
        wait_for((folder / "munge.socket").exists)
        start("controller", "slurmctld-wlm", "-D")
        for node in NODES:
            start(node, "slurmd-wlm", "-D", "-N", node, "-d", f"{SLURM}/sbin/slurmstepd-wlm")
        wait_for(made.is_idle, 60)
        try:
            yield made
        finally:
            made.ask("scancel", "--partition=all")
            wait_for(lambda: not made.tasks(), 60)
