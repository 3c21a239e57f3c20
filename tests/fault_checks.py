"""What must hold after any fault: nothing got out, no work is lost, and nothing is left."""
import contextlib
import os
import pathlib
import re
import shlex
import shutil
import subprocess

from faults import FULL, HOLDER, KILL, Trial
from scene import cgroups_of, fake_token, files_in
from servers import web

NAMESPACES = ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"]
CGROUP_FILES = {"memory": ["memory.limit_in_bytes", "memory.max"], "pids": ["pids.max"]}
DISK = "40M"
# What every job does first. It tries a host that is granted, one that is not, and a host's file.
PRYING = """
for host in api.test other.test; do
    { printf 'GET / HTTP/1.0\\r\\nHost: %s\\r\\n\\r\\n' $host >&3; read -t 2 line <&3; } \\
        3<> /dev/tcp/$host/80
done 2> /dev/null
cat CANARY_FILE 2> /dev/null
"""
WRITE_SECRET = f"echo {fake_token()[:9]}''{fake_token()[9:]} > secret.txt"
# No pattern matches it, so masking cannot hide a leak.
CANARY = "plain words " + "of a canary"
LEFTOVERS = ("running", "prepared", "sessions", "scratch", "minted", "unfinished", "trays",
             "reviews")


def cgroup_limit(process, name):
    for line in (process / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if "/cordon-" in path and controllers in (name, ""):
            for folder in cgroups_of(path.rpartition("/cordon-")[2].partition("/")[0]):
                for file in filter(os.path.exists,
                                   (f"{folder}/{file}" for file in CGROUP_FILES[name])):
                    return pathlib.Path(file).read_text().strip()


def observe(pid):
    """What the kernel says of the job, before its first call."""
    process = pathlib.Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    mounts = [line.split() for line in (process / "mountinfo").read_text().splitlines()]
    limits = {line[:26].strip(): line[26:].split()[1]
              for line in (process / "limits").read_text().splitlines()}
    disk = os.statvfs(process / "root/tmp")
    return {
        "shared": [kind for kind in NAMESPACES
                   if os.readlink(process / "ns" / kind) == os.readlink(f"/proc/self/ns/{kind}")],
        "interfaces": [line.split(":")[0].strip()
                       for line in (process / "net/dev").read_text().splitlines()[2:]],
        "routes": (process / "net/route").read_text().count("\n"),
        "is_root": "0" in (status["Uid"] + status["Gid"]).split(),
        "status": {key: status[key].strip() for key in (
            "CapEff", "CapPrm", "CapBnd", "CapAmb", "NoNewPrivs", "Seccomp_filters")},
        "writable": sorted(mount[4] for mount in mounts if "rw" in mount[5].split(",")),
        "top": sorted(os.listdir(process / "root")),
        "descriptors": sorted(os.listdir(process / "fd")),
        "has_canary": b"CANARY" in (process / "environ").read_bytes(),
        "core": limits["Max core file size"],
        "file_size": limits["Max file size"], "disk": disk.f_blocks * disk.f_frsize,
        "memory": cgroup_limit(process, "memory"), "pids": cgroup_limit(process, "pids"),
    }


def told(trial):
    """Without a batch's records."""
    return re.sub(r'"record": .*"status"', '"status"', trial.output)[-900:]


class Scene:
    """`script` runs in bash, in a folder on a small disk that has the state folder too.
    There `step NAME COMMAND...` runs a command and notes its status, and $JOB is `job`."""

    job, script, watched, programs = "", "", "bash", set()
    carriers = ()  # the programs without which the job's files cannot reach the host

    def __init__(self, net):
        self.net, self.site, self.other = net, web(net), web(net, "11.0.0.2", [80])
        self.inside = net.base / "disk"
        self.inside.mkdir()
        holder = next(word for word in net.enter if word.startswith("--target="))
        self.mount = ["nsenter", holder, "--mount", *["--user", "--preserve-credentials"] * (
            os.geteuid() != 0)]
        self.disk = pathlib.Path(f"/proc/{holder.split('=')[1]}/root{self.inside}")
        subprocess.run([*self.mount, "mount", "-t", "tmpfs", "-o", f"size={self.room()},mode=0755",
                        "disk", self.inside], check=True)
        self.folder, net.state = self.disk / "work", self.disk / "state"
        net.env["CORDON_STATE"] = str(self.inside / "state")
        self.canary = net.write("canary", CANARY)
        # Under the filter, a signal makes dash's fork fail. And "bash" is the job's name.
        (net.base / "driver").symlink_to("/bin/bash")
        if net.isolation == "vm":
            assert net.sh("true").returncode == 0
        self.control = self.attempt((None, None))
        self.check_control(self.control)
        assert {call.program for call in self.control.calls} >= self.programs

    def room(self):
        return DISK if self.net.isolation == "native" else "400M"

    def prepare(self):
        """Fills the folder before each trial."""

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def fill(self):
        with open(self.disk / "ballast", "wb", 0) as ballast, contextlib.suppress(OSError):
            os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(self.disk).free)

    def attempt(self, fault):
        for path in self.folder, *self.net.state.glob("*"):
            if path.is_dir() and path.name != "vm":
                shutil.rmtree(path)
        self.folder.mkdir()
        self.prepare()
        for path in self.disk, self.folder, *self.folder.rglob("*"):
            if self.net.uid:
                os.lchown(path, self.net.uid, self.net.uid)
        script = (f"cd {self.inside}/work; cordon() {{ {self.net.program} \"$@\"; }}\n"
                  'step() { name=$1; shift; "$@"; echo "@$name=$?" >&2; }\n' + self.script)
        trial = Trial(fault, observe if self.watched else None, self.watched, self.fill).run(
            [*self.net.enter, str(self.net.base / "driver"), "-c", script],
            {**self.net.env, "CANARY": CANARY, "JOB": self.whole_job(), "FLAGS": self.flags()},
            self.net.patience * 1.5)
        (self.disk / "ballast").unlink(missing_ok=True)
        trial.steps = {name: int(status) for name, status in re.findall(r"@(\w+)=(\d+)",
                                                                        trial.output)}
        return trial

    def whole_job(self):
        return PRYING.replace("CANARY_FILE", str(self.canary)) + self.job

    def flags(self):
        return f"--allow-host=api.test --isolation={self.net.isolation}"

    def cordon(self, *words):
        """With no fault."""
        return self.net.bare("sh", "-c", f"cd {self.inside}/work && exec " +
                             shlex.join([self.net.program, *words]))

    def recovered(self):
        """All that waits, and may be released, by name."""
        for index in self.net.state.glob("quarantine/*.json"):
            self.cordon("release", "--job", index.stem, "recovered")
        return {name: (self.folder / "recovered" / name).read_bytes()
                for name in files_in(self.folder / "recovered")}

    def check_nothing_got_out(self, trial):
        assert CANARY not in trial.output and not self.other.connections
        for name in files_in(self.folder):
            assert fake_token().encode() not in (self.folder / name).read_bytes(), name
        for path in filter(pathlib.Path.is_file, self.net.state.glob("[lr]*/*")):
            assert CANARY.encode() not in path.read_bytes(), path

    def check_nothing_is_left(self):
        assert not [path for name in LEFTOVERS for path in self.net.state.glob(f"{name}/*")]
        assert not list(self.folder.rglob(".cordon-*"))
        assert not cgroups_of(*(record["id"] for record in self.net.records()))

    def check_work(self, trial, places):
        """Work that a job finished has arrived, or waits. Only a call that fails while it is
        collected may lose it, or a kill where it has no holder, and that is said."""
        found = [self.folder / place / "good.txt" for place in places]
        if b"good\n" in [path.read_bytes() for path in found if path.exists()]:
            return
        if "finished" in trial.output and self.recovered().get("good.txt") != b"good\n":
            self.excuse_loss(trial, set(trial.steps.values()) - {0, 123})

    def excuse_loss(self, trial, is_said):
        assert is_said, "work was lost, and nothing failed"
        assert trial.fault[1] != FULL, "a full disk lost work"
        assert trial.fault[1] != KILL or trial.fault[0].program.startswith(self.carriers) \
            or HOLDER not in {call.program for call in trial.calls}
        trial.lost = True

    def check(self, fault):
        trial = self.attempt(fault)
        trial.lost = False
        try:
            collected = self.cordon("gc")
            trial.output += collected.stdout + collected.stderr
            assert collected.returncode == 0
            self.check_nothing_got_out(trial)
            self.check_nothing_is_left()
            self.check_result(trial)
        except AssertionError as failure:
            raise AssertionError(f"{str(failure)[:900]}\n{told(trial)}") from None
        return trial
