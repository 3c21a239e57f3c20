"""Pure cgroup v2 under systemd, which is what most users have."""
import json
import shlex

import pytest

from guest.jobs import (
    ADD_SWAP, FORK_40, LIMIT_CHECKS, SPIN, USE_200M, Caller, enforcers, job_cgroups,
    spun_under_a_cap,
)
from harness import NO_CGROUP, wait_for

SCOPE = "systemd-run -q --scope"
CALLERS = {
    "root in a service": ("root", ""),
    "user in a login": ("user", ""),
    "root in a delegated scope": ("root", f"{SCOPE} -p Delegate=yes"),
    "user in a delegated scope": ("user", f"{SCOPE} --user -p Delegate=yes"),
    "root in a unit with MemoryMax": ("root", f"{SCOPE} -p MemoryMax=500M"),
}
AS_USER = "setpriv --reuid {0} --regid {0} --clear-groups env HOME=/home/{0}"
OWN_CGROUP = "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"


@pytest.fixture(params=CALLERS)
def caller(request, guest):
    name, prefix = CALLERS[request.param]
    return Caller(getattr(guest, name), prefix)


@pytest.fixture(params=["root", "user"])
def account(request, guest):
    return getattr(guest, request.param)


def scope_link(account):
    folder = "/run/cordon" if account.output("id -u") == "0" else "/run/user/1000/cordon"
    return account.output(f"echo {folder}/$(stat -c %i {OWN_CGROUP})")


def scope_of(account):
    """The folder of the scope that this account's jobs use."""
    account.output("cordon run --strict -- true")
    return account.output(f"readlink {scope_link(account)}")


def keeper_of(account):
    return account.output(f"cat {scope_of(account)}/keeper/cgroup.procs")


def wait_until_gone(account, path):
    wait_for(lambda: account.run(f"sleep 0.3; test -e {path}").returncode != 0, seconds=60)


def start_sleeper(guest, account, prefix=""):
    """The supervisor's number and the job's cgroup, once the job runs."""
    pid = account.output(f"{prefix} cordon run -- sleep 59 > /dev/null 2>&1 & echo $!")
    job = wait_for(lambda: guest.root.run("pgrep -xf 'sleep 59'").stdout.strip())
    return pid, "/sys/fs/cgroup" + guest.root.output(f"cut -d: -f3 /proc/{job}/cgroup")


def stop_sleeper(account, pid):
    account.output(f"kill {pid}; while grep -qs '^State:.[^Z]' /proc/{pid}/status; "
                   "do sleep 0.1; done")


@pytest.mark.parametrize("check", LIMIT_CHECKS)
def test_limit_holds(caller, check):
    check(caller, "cgroup-v2")


def test_strict_job_runs_in_silence_and_leaves_nothing(guest, caller):
    done = caller.run("echo hello", "--strict")
    assert (done.returncode, done.stdout, done.stderr) == (0, "hello\n", "")
    assert set(enforcers(done.record).values()) == {"cgroup-v2"}
    assert done.record["cleanup"]["verdict"] == "pass"
    assert job_cgroups(guest) == []


def test_example_releases_its_results(caller):
    folder = caller.account.output("mktemp -d")
    caller.account.output(f"cd {folder}; {caller.prefix} cordon run --record record.json "
                          "--in /opt/cordon/examples/analysis --out results -- python3 analyze.py")
    outputs = json.loads(caller.account.output(f"cat {folder}/record.json"))["outputs"]
    assert outputs
    for output in outputs:
        digest = caller.account.output(f"sha256sum < {folder}/results/{output['path']}").split()[0]
        assert (output["verdict"], output["sha256"]) == ("released", digest)


def test_a_session_follows_the_hosts_system_and_a_mounted_file(guest, account):
    """This kernel serves /usr through an overlay, which the newest ones do without."""
    conf = account.output("mktemp")
    session = account.output(f"cordon session start --mount {conf}:/opt/conf")
    show = f"cordon session exec {session} -- sh -c 'cat /opt/conf; installed-later'"
    try:
        assert account.run(show).returncode == 127
        guest.root.output("ln -s /bin/true /usr/local/bin/installed-later")
        account.output(f"echo newer > {conf}.new; mv {conf}.new {conf}")
        assert account.output(show) == "newer"
    finally:
        guest.root.output("rm -f /usr/local/bin/installed-later")
        account.output(f"cordon session stop {session}")


def test_nothing_outlives_a_killed_supervisor_and_gc(guest, caller):
    pid, cgroup = start_sleeper(guest, caller.account, caller.prefix)
    assert cgroup in job_cgroups(guest)
    caller.account.output(f"kill -KILL {pid}")
    wait_for(lambda: guest.root.run("pgrep -xf 'sleep 59'").returncode == 1)
    caller.account.output("cordon gc")
    assert job_cgroups(guest) == []


@pytest.mark.parametrize("name, option", [("root", ""), ("user", "--user")])
def test_a_delegated_cgroup_of_its_own_is_used_in_place(guest, name, option):
    account = getattr(guest, name)
    pid, cgroup = start_sleeper(guest, account, f"{SCOPE} {option} -u mine -p Delegate=yes")
    stop_sleeper(account, pid)
    assert cgroup.split("/")[-2] == "mine.scope"


def test_its_own_cgroup_can_hold_a_process_again_afterwards(guest):
    own = "/sys/fs/cgroup/given"
    guest.root.output(f"mkdir {own}; chown -R tester {own}")
    alone = f"sh -c 'echo $$ > {own}/cgroup.procs && exec \"$@\"' - {AS_USER.format('tester')}"
    leftovers = f"cat {own}/cgroup.subtree_control; find {own} -mindepth 1 -type d"
    assert Caller(guest.root, alone).run("true", "--strict").returncode == 0
    assert guest.root.output(leftovers) == ""
    pid, cgroup = start_sleeper(guest, guest.root, alone)
    assert cgroup.startswith(own + "/cordon-")
    guest.root.output(f"kill -KILL {pid}")
    wait_for(lambda: guest.root.run("pgrep -xf 'sleep 59'").returncode == 1)
    guest.user.output("cordon gc")
    assert guest.root.output(leftovers) == ""
    guest.root.output(f"rmdir {own}")


def test_callers_that_start_at_once_get_one_scope(account):
    first = scope_of(account)
    account.output(f"kill {keeper_of(account)}")
    wait_until_gone(account, first)
    ran = account.output("for i in $(seq 32); do cordon run --strict -- echo ran 2>&1 & done; wait")
    assert ran.split("\n") == ["ran"] * 32
    second = scope_of(account)
    assert second != first
    assert account.output(f"ls -d {second.rsplit('_', 1)[0]}_*") == second
    assert scope_of(account) == second


def test_keeper_holds_nothing_of_the_callers(account):
    account.output(f"kill {keeper_of(account)}")
    wait_until_gone(account, scope_link(account))
    account.output("touch canary; CANARY=1 cordon run -- true 7< canary | cat")
    keeper = keeper_of(account)
    assert account.output(f"cat /proc/{keeper}/environ; readlink /proc/{keeper}/cwd") == "/"
    held = account.output(f"readlink /proc/{keeper}/fd/*")
    assert not any(word in held for word in ("canary", "pipe:", "memfd:"))


def test_keeper_stays_for_a_job_and_leaves_when_idle(guest):
    scope, link = scope_of(guest.user), scope_link(guest.user)
    pid, _ = start_sleeper(guest, guest.user)
    guest.user.output(f"touch -d '2 minutes ago' {scope}/jobs; sleep 12; test -e {link}")
    stop_sleeper(guest.user, pid)
    guest.user.output(f"touch -d '2 minutes ago' {scope}/jobs")
    wait_until_gone(guest.user, scope)
    assert guest.user.output(f"ls -d {link}* 2> /dev/null || true") == ""


def test_a_killed_keeper_is_replaced(guest):
    pid, cgroup = start_sleeper(guest, guest.user)
    guest.user.output(f"kill -KILL {keeper_of(guest.user)}")
    assert not cgroup.startswith(scope_of(guest.user))
    stop_sleeper(guest.user, pid)
    assert job_cgroups(guest) == []


def test_the_units_memory_cap_binds_the_job_and_is_not_blamed_on_it(guest):
    script = f"echo started; {USE_200M} && echo survived"
    done = Caller(guest.root, f"{SCOPE} -p MemoryMax=100M").run(script, "--memory 1G")
    assert done.stdout == "started\n" and done.returncode != 0
    assert not done.record["limits"]["memory"]["hit"]


def test_the_units_task_and_cpu_caps_bind_the_job(guest):
    done = Caller(guest.root, f"{SCOPE} -p TasksMax=20").run(FORK_40, "--strict")
    assert done.stdout == "" and "fork" in done.stderr
    assert not done.record["limits"]["pids"]["hit"]
    record = Caller(guest.root, f"{SCOPE} -p CPUQuota=20%").run(SPIN.format(4), "--strict").record
    assert spun_under_a_cap(record)


def test_a_cap_that_changes_later_is_followed(guest):
    cap = "systemctl set-property --runtime session-1.scope MemoryMax="
    before = scope_of(guest.user)
    guest.root.output(cap + "100M")
    try:
        assert Caller(guest.user).run(f"echo started; {USE_200M} && echo x").stdout == "started\n"
    finally:
        guest.root.output(cap + "infinity")
    assert Caller(guest.user).run(USE_200M).returncode == 0
    assert scope_of(guest.user) == before


def test_swap_does_not_stretch_the_memory_limit(guest):
    guest.root.output(ADD_SWAP)
    try:
        guest.root.output(f"{SCOPE} -p MemoryMax=64M {USE_200M}")
        assert Caller(guest.user).run(USE_200M, "--memory 64M").returncode == 137
    finally:
        guest.root.output("swapoff /swap; rm /swap")


def test_a_named_cgroup_is_used_and_a_missing_controller_is_said(guest):
    parent = "/sys/fs/cgroup/named/jobs"
    guest.root.output(f"mkdir -p {parent}; echo +memory +pids > {parent}/../cgroup.subtree_control")
    caller = Caller(guest.root, f"CORDON_CGROUP={parent}")
    pid, cgroup = start_sleeper(guest, guest.root, caller.prefix)
    stop_sleeper(guest.root, pid)
    assert cgroup.startswith(parent + "/cordon-")
    done = caller.run("true")
    assert "the cpu controller is not delegated" in done.record["runtime"]["weaknesses"][0]
    assert [name for name, by in enforcers(done.record).items() if by != "cgroup-v2"] == ["cpus"]
    assert caller.run("true", "--strict").returncode == 125
    guest.root.output(f"rmdir {parent} /sys/fs/cgroup/named")


@pytest.mark.parametrize("name, folder, cause", [
    ("root", OWN_CGROUP, "holds processes"),
    ("user", "/sys/fs/cgroup/system.slice", "Permission denied"),
    ("user", "/sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service/app.slice", "not move"),
])
def test_a_named_cgroup_that_cannot_serve_is_refused(guest, name, folder, cause):
    done = getattr(guest, name).run(f"CORDON_CGROUP={folder} cordon run -- echo ran")
    assert (done.returncode, done.stdout) == (125, "")
    assert "CORDON_CGROUP" in done.stderr and cause in done.stderr


def test_a_user_with_no_session_gets_the_watchdog_and_is_told(guest):
    guest.root.output("useradd --create-home absent")
    caller = Caller(guest.root, AS_USER.format("absent"))
    done = caller.run("dd if=/dev/zero of=/dev/null bs=200M count=50", "--memory 64M")
    assert done.stderr.startswith(NO_CGROUP)
    assert "enable-linger" in done.record["runtime"]["weaknesses"][0]
    assert done.record["outcome"]["limit"] == "memory"
    assert done.record["limits"]["memory"]["enforced_by"] == "watchdog"
    assert caller.run("true", "--strict").returncode == 125


def test_a_stalled_systemd_is_a_shortfall_and_not_a_hang(guest):
    guest.user.output(f"kill {keeper_of(guest.user)}")
    wait_until_gone(guest.user, scope_link(guest.user))
    manager = guest.root.output("systemctl show -P MainPID user@1000.service")
    guest.root.output(f"kill -STOP {manager}")
    try:
        done = Caller(guest.user).run("echo ran")
    finally:
        guest.root.output(f"kill -CONT {manager}")
    assert done.stdout == "ran\n"
    assert done.stderr.startswith(NO_CGROUP)
    assert "systemd" in done.record["runtime"]["weaknesses"][0]


@pytest.mark.parametrize("lower", ["true", "ulimit -c 0", "prlimit --pid $$ --core=0:0"])
def test_a_core_dump_never_reaches_the_hosts_handler(guest, account, lower):
    crash = f"{lower}; kill -SEGV $$"
    guest.root.output("rm -f /run/dump; sysctl kernel.core_pattern='|/usr/bin/cp /dev/stdin "
                      "/run/dump' kernel.core_pipe_limit=4")
    try:
        assert Caller(account).run(crash).returncode == 139
        assert guest.root.run("test -e /run/dump").returncode == 1
        account.run(f"sh -c {shlex.quote(crash)}")
        guest.root.output("test -s /run/dump")
    finally:
        guest.root.output("sysctl kernel.core_pattern=core kernel.core_pipe_limit=0")


@pytest.mark.parametrize("raise_priority", ["chrt --fifo 1", "renice -5 $$; exec"])
def test_a_job_cannot_use_the_callers_right_to_priority(guest, raise_priority):
    entitled = "prlimit --rtprio=10 --nice=40"
    attempt = shlex.quote(f"set -e; {raise_priority} true")
    assert guest.root.run(f"{entitled} {AS_USER.format(1000)} sh -c {attempt}").returncode == 0
    assert guest.root.run(f"{entitled} cordon run -- sh -c {attempt}").returncode == 1


def test_a_job_does_not_inherit_real_time_which_no_quota_binds(guest):
    ask = "sh -c 'chrt --pid $$'"
    assert "SCHED_FIFO" in guest.root.output(f"chrt --fifo 1 {ask}")
    assert "SCHED_OTHER" in guest.root.output(f"chrt --fifo 1 cordon run -- {ask}")


def test_a_caller_in_the_root_cgroup_leaves_the_root_to_systemd(guest):
    in_root = """sh -c 'echo 0 > /sys/fs/cgroup/cgroup.procs && exec "$@"' sh"""
    pid, cgroup = start_sleeper(guest, guest.root, in_root)
    stop_sleeper(guest.root, pid)
    assert ".scope/jobs/cordon-" in cgroup
