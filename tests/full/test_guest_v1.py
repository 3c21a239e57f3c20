"""cgroup v1 as systemd lays it out, with cpu and cpuacct in one hierarchy; and no Landlock."""
import json

import pytest

from guest import boot
from guest.jobs import ADD_SWAP, LIMIT_CHECKS, USE_200M, Caller, job_cgroups


@pytest.fixture(scope="module")
def guest():
    with boot(kernel_options=["systemd.unified_cgroup_hierarchy=0", "lsm=yama"]) as booted:
        assert ":cpu,cpuacct:" in booted.root.output("cat /proc/self/cgroup")
        booted.root.output(ADD_SWAP)
        yield booted


@pytest.mark.parametrize("check", LIMIT_CHECKS)
def test_limit_holds(guest, check):
    check(Caller(guest.root), "cgroup-v1")
    assert job_cgroups(guest) == []


def test_a_tighter_quota_of_the_unit_stays_in_force(guest):
    caller = Caller(guest.root, "systemd-run -q --scope -p CPUQuota=50%")
    assert caller.run("true", "--strict --cpus 0.9").returncode == 0


def test_swap_does_not_stretch_the_memory_limit(guest):
    guest.root.output(f"systemd-run -q --scope -p MemoryLimit=64M {USE_200M}")
    assert Caller(guest.root).run(USE_200M, "--memory 64M").returncode == 137


def test_without_landlock_a_job_runs_and_its_record_and_doctor_say_so(guest):
    done = Caller(guest.root).run("echo ran")
    assert done.stdout == "ran\n" and not done.record["runtime"]["landlock"]
    rows = json.loads(guest.root.output("cordon doctor --json"))["checks"]
    row, = [row for row in rows if row["id"] == "landlock"]
    assert row["verdict"] == "fail" and "lsm=" in row["observed"]
