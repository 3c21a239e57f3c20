"""Where a job's cgroups go on this machine. Other kinds of host are in tests/full."""
import contextlib
import os
import pathlib
import subprocess
import uuid

import pytest

from batching import results_in, sh, text_of
from harness import NO_CGROUP, wait_for

MOUNTS = pathlib.Path("/sys/fs/cgroup")
CONTROLLERS = {"memory": "memory", "pids": "pids", "cpus": "cpu", "cpu_time": "cpuacct"}
USE_200M = "dd if=/dev/zero of=/dev/null bs=200M count=1 status=none"
FORK_40 = "for i in $(seq 40); do sleep 20 & done; echo forked"

needs_v1 = pytest.mark.skipif(
    not os.access(MOUNTS / "memory/tasks", os.W_OK),
    reason="needs root on cgroup v1; tests/full has guests of both versions")


def own_cgroup(controller):
    for line in pathlib.Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return (MOUNTS / controller).resolve() / path.lstrip("/")
    raise LookupError(controller)


def children(folder):
    return sorted(path for path in folder.iterdir() if path.is_dir())


def removed(folder):
    with contextlib.suppress(OSError):
        folder.rmdir()
    return not folder.exists()


class Outer:
    """Cgroups beneath the test's own, which belong to the caller and which cordon starts in."""

    def __init__(self, cordon):
        self.cordon, self.name, self.folders = cordon, f"test-{uuid.uuid4().hex}", {}

    def give(self, *controllers):
        for controller in controllers:
            folder = self.folders[controller] = own_cgroup(controller) / self.name
            folder.mkdir(exist_ok=True)
            self.cordon.own(folder)

    def set(self, file, value):
        (self.folders[file.split(".")[0]] / file).write_text(str(value))

    def command(self, script, *flags):
        joins = "".join(f"echo $$ > {folder}/tasks; " for folder in self.folders.values())
        return ["sh", "-ec", joins + 'exec "$@"', "-", self.cordon.program, "run", *flags,
                "--", "sh", "-c", script]

    def run(self, script, *flags):
        return self.cordon.bare(*self.command(script, *flags))

    @contextlib.contextmanager
    def waiting_job(self, *flags):
        options = self.cordon.options(stdin=subprocess.PIPE)
        with subprocess.Popen(self.command("echo ready; read line", *flags), **options) as process:
            assert process.stdout.readline() == "ready\n", process.stderr.read()
            yield process


@pytest.fixture
def outer(cordon):
    made = Outer(cordon)
    yield made
    for folder in set(made.folders.values()):
        for path in [*children(folder), folder]:
            wait_for(lambda: removed(path))


def enforcers(record):
    return {limit: record["limits"][limit]["enforced_by"] for limit in CONTROLLERS}


@needs_v1
def test_job_nests_beneath_the_callers_cgroups_and_leaves_them_empty(cordon, outer):
    outer.give(*CONTROLLERS.values())
    with outer.waiting_job("--strict") as supervisor:
        made = [child for folder in outer.folders.values() for child in children(folder)]
        for child in made:
            members = (child / "cgroup.procs").read_text().split()
            assert len(members) == 2 and str(supervisor.pid) not in members
    record = cordon.record()
    assert [child.name for child in made] == [f"cordon-{record['id']}"] * 4
    assert set(enforcers(record).values()) == {"cgroup-v1"}
    assert not any(child.exists() for child in made)


@needs_v1
def test_memory_limit_covers_swap_and_tcp_buffers(outer):
    outer.give("memory")
    with outer.waiting_job("--memory", "64M"):
        job, = children(outer.folders["memory"])
        caps = {path.name: int(path.read_text()) for path in job.glob("*.limit_in_bytes")}
        swappiness = int((job / "memory.swappiness").read_text())
    assert caps["memory.limit_in_bytes"] == 64 << 20
    assert caps.get("memory.memsw.limit_in_bytes") == 64 << 20 or swappiness == 0
    assert caps["memory.kmem.tcp.limit_in_bytes"] == 8 << 20


@needs_v1
def test_a_kill_is_blamed_on_the_limit_that_caused_it(cordon, outer):
    outer.give("memory")
    assert outer.run(USE_200M, "--memory", "1G").returncode == 0
    outer.set("memory.limit_in_bytes", "128M")
    outer.set("memory.swappiness", 0)
    assert outer.run(USE_200M, "--memory", "1G").returncode == 137
    assert not cordon.record()["limits"]["memory"]["hit"]
    assert outer.run(USE_200M, "--memory", "64M").returncode == 137
    assert cordon.record()["limits"]["memory"]["hit"]


@needs_v1
def test_job_is_killed_even_where_the_callers_cgroup_would_freeze_it(cordon, outer):
    outer.give("memory")
    outer.set("memory.oom_control", 1)
    outer.run(USE_200M, "--memory", "64M", "--timeout", "20s")
    assert cordon.record()["outcome"]["limit"] == "memory"


@needs_v1
def test_the_callers_cap_on_processes_stays_in_force(outer):
    outer.give("pids")
    assert outer.run(FORK_40, "--pids", "4000000").stdout == "forked\n"
    outer.set("pids.max", 20)
    done = outer.run(FORK_40, "--pids", "4000000")
    assert done.stdout == "" and "fork" in done.stderr


@needs_v1
def test_a_quota_above_the_callers_is_no_error_and_lifts_nothing(cordon, outer):
    outer.give("cpu", "cpuacct")
    outer.set("cpu.cfs_quota_us", 10000)
    assert outer.run("timeout 2 sh -c 'while :; do :; done'", "--cpus", "0.9").returncode == 124
    usage = cordon.record()["usage"]
    assert 0 < usage["cpu_ms"] < 0.2 * usage["wall_ms"]


@needs_v1
def test_a_batch_runs_no_more_jobs_at_once_than_the_callers_quota_has_cpus(cordon, outer):
    outer.give("cpu", "cpuacct")
    outer.set("cpu.cfs_quota_us", 100000)
    lines = text_of(sh("sleep 1; date +%s%N"), sh("date +%s%N"))
    ran = cordon.bare(*outer.command("")[:5], "batch", "-", input=lines)
    times = {result["line"]: int(result["stdout"]) for result in results_in(ran.stdout)}
    assert times[1] < times[2]


@needs_v1
@pytest.mark.parametrize("cordon", ["user"], indirect=True)
def test_a_user_with_one_cgroup_gets_that_limit_and_is_told_of_the_rest(cordon, outer):
    outer.give("memory")
    done = outer.run(USE_200M, "--memory", "64M")
    record = cordon.record()
    assert record["outcome"]["limit"] == "memory"
    assert [limit for limit, by in enforcers(record).items() if by == "cgroup-v1"] == ["memory"]
    assert done.stderr.startswith(NO_CGROUP) and "pids" in record["runtime"]["weaknesses"][0]
    assert outer.run("true", "--strict").returncode == 125


@needs_v1
def test_gc_removes_the_cgroup_of_a_killed_supervisor_and_no_other(cordon, outer):
    outer.give(*CONTROLLERS.values())
    with outer.waiting_job() as supervisor:
        job, = children(outer.folders["pids"])
        supervisor.kill()
    neighbour = job.with_name(job.name[:-1])
    neighbour.mkdir()
    with subprocess.Popen(["sleep", "30"], user=cordon.uid) as straggler:
        (job / "cgroup.procs").write_text(str(straggler.pid))
        assert cordon("gc").returncode == 0
        assert straggler.wait(10) == -9
    assert [child for folder in set(outer.folders.values()) for child in children(folder)] == [
        neighbour]


def test_cgroups_can_be_turned_off(cordon):
    done = cordon.sh("true", env={"CORDON_CGROUP": "none"})
    assert done.returncode == 0
    assert done.stderr.startswith(NO_CGROUP)
    assert "CORDON_CGROUP" in cordon.record()["runtime"]["weaknesses"][0]
    assert not any(str(by).startswith("cgroup") for by in enforcers(cordon.record()).values())
    assert cordon.sh("true", "--strict", env={"CORDON_CGROUP": "none"}).returncode == 125


@pytest.mark.parametrize("named, cause", [
    ("relative", "not an absolute path"),
    ("/no/such/folder", "No such file"),
    ("/tmp", "not a folder of cgroup v2"),
])
def test_a_bad_named_cgroup_is_refused(caller, named, cause):
    done = caller.sh("echo ran", env={"CORDON_CGROUP": named})
    assert (done.returncode, done.stdout) == (125, "")
    assert "CORDON_CGROUP" in done.stderr and cause in done.stderr
