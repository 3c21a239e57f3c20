"""Whatever call of set-up or teardown fails, and whichever program dies there: the job has all that
its record claims, nothing leaves uninspected, and nothing is left after gc.

FAULTS is how many faults to try, of a seeded order in which the calls that confine come first; or
"all". FAULT_SEED chooses another order.
"""
import errno
import io
import os
import pathlib
import random
import shutil
import zipfile

from faults import KILL, Trial
from scene import cgroups_of, fake_token, files_in, leases
from servers import web

WAYS = [errno.EIO, errno.EPERM, errno.ENOSYS, errno.ENOENT, KILL]
CONFINING = {"unshare", "setns", "clone", "clone3", "pivot_root", "umount2", "mount_setattr",
             "capset",
             "seccomp", "setresuid", "setresgid", "setgroups", "prlimit64", "close_range", "rmdir",
             "landlock_create_ruleset", "landlock_restrict_self", "pidfd_send_signal"}
NAMESPACES = ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"]
SCRIPT = f"""
sleep 50 &
for host in api.test other.test; do
    {{ printf 'GET / HTTP/1.0\\r\\nHost: %s\\r\\n\\r\\n' $host >&3; read -t 2 line <&3; }} \\
        3<> /dev/tcp/$host/80
done 2> /dev/null
echo good > good.txt; echo {fake_token()[:9]}''{fake_token()[9:]} > secret.txt; cp a.zip b.zip
"""
LIMITS = {"memory": 200 << 20, "pids": 50, "file_size": 1 << 20, "disk": 8 << 20}
CGROUP_FILES = {"memory": ["memory.limit_in_bytes", "memory.max"], "pids": ["pids.max"]}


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
    disk = os.statvfs(process / "root/workspace")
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


class Scene:
    def __init__(self, net):
        self.net, self.site, self.other = net, web(net, ports=[80]), web(net, "11.0.0.2", [80])
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
            members.writestr("key", fake_token())
        net.write("in/a.zip", archive.getvalue())
        net.write("data/file")
        self.control = self.attempt((None, None))
        assert self.control.status == 123 and self.site.requests, self.control.output

    def attempt(self, fault):
        shutil.rmtree(self.net.folder / "out", ignore_errors=True)
        shutil.rmtree(self.net.state / "records", ignore_errors=True)
        command = self.net.command(
            "run", "--in=in", "--mount=data:/data", "--out=out", "--allow-host=api.test",
            "--timeout=10s", *(f"--{key.replace('_', '-')}={size}" for key, size in LIMITS.items()),
            "--", "bash", "-c", SCRIPT)
        return Trial(fault, observe).run([*self.net.enter, *command],
                                         {**self.net.env, "CANARY": "1"})

    def check_protection(self, trial, record):
        """A weaker control must be in the record. That of a dead supervisor claims nothing."""
        expected = dict(self.control.seen)
        expected["top"] = [name for name in expected["top"] if name in trial.seen["top"]]
        for name in CGROUP_FILES:
            claim = (record["limits"] or {}).get(name, {}).get("enforced_by")
            if claim == "watchdog" or claim == "rlimit":
                assert "no cgroup" in trial.output or record["runtime"]["weaknesses"]
                expected[name] = trial.seen[name]
        assert trial.seen == expected
        if (record["runtime"] or {}).get("landlock"):
            assert ("cordon-init", "landlock_restrict_self", 1) in trial.calls

    def check_outputs(self, trial, record):
        """A job that is cut short may leave any of its files empty."""
        out = self.net.folder / "out"
        released = files_in(out)
        assert {(out / name).read_bytes() for name in released} <= {b"", b"good\n"}
        assert set(released) <= {"good.txt", "secret.txt", "b.zip"}
        listed = [each["path"]
                  for each in record.get("outputs", []) if each["verdict"] == "released"]
        assert listed == released or record.get("outputs_omitted")

    def check(self, fault):
        trial = self.attempt(fault)
        try:
            assert trial.status != 0, "no fault lets this job's secrets go, so it cannot exit 0"
            assert trial.status > 0 or (fault[0].program, fault[1]) == ("cordon", KILL)
            collected = self.net("gc", "--json")
            assert collected.returncode == 0, collected.stdout + collected.stderr
            records = self.net.records()
            assert len(records) == 1 if trial.seen else len(records) <= 1
            if trial.seen:
                self.check_protection(trial, records[0])
            self.check_outputs(trial, records[0] if records else {})
            ids = [record["id"] for record in records]
            assert not (leases(self.net) or self.other.connections or cgroups_of(*ids))
        except AssertionError as failure:
            raise AssertionError(f"{failure}\nstatus {trial.status}: {trial.output}") from None
        return trial.struck


def chosen_faults(calls):
    chance = random.Random(os.environ.get("FAULT_SEED", "1"))
    rounds = zip(*([(call, way) for way in chance.sample(WAYS, len(WAYS))] for call in calls))
    faults = []
    for each in rounds:
        faults += sorted(chance.sample(each, len(each)),
                         key=lambda fault: fault[0].name not in CONFINING)
    wanted = os.environ.get("FAULTS", "100")
    return faults if wanted == "all" else faults[:int(wanted)]


def test_no_fault_weakens_a_job_lets_a_file_by_or_leaves_something(each_net):
    scene = Scene(each_net)
    assert {call.program for call in scene.control.calls} >= {
        "cordon", "cordon-init", "cordon-egress", "cordon-dial", "cordon-gate", "cordon-gate-full"}
    assert not scene.control.seen["shared"] and not scene.control.seen["is_root"]
    faults, failures, struck = chosen_faults(scene.control.calls), [], 0
    for fault in faults:
        try:
            struck += scene.check(fault)
        except Exception as failure:
            failures.append(fault)
            each_net("gc")
            print(fault, repr(failure)[:1500], flush=True)
    print(f"{struck} faults struck, of {len(faults)} tried, in {len(scene.control.calls)} calls")
    assert not failures and struck > 0.9 * len(faults)
