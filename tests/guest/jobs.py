"""Jobs inside the guest, with their records."""
import json
import shlex

from harness import validate

# Each of these stops by itself if no limit does.
USE_200M = "dd if=/dev/zero of=/dev/null bs=200M count=1 status=none"
FORK_40 = "for i in $(seq 40); do sleep 20 & done; echo forked"
SPIN = "timeout {} sh -c 'while :; do :; done'"

ADD_SWAP = "umask 077; dd if=/dev/zero of=/swap bs=1M count=256; mkswap /swap; swapon /swap"


def spun_under_a_cap(record):
    """Without a cap, SPIN uses a whole CPU. The bound is wide because an emulated guest is
    charged for the time that its host gives to others."""
    return 0 < record["usage"]["cpu_ms"] < 0.6 * record["usage"]["wall_ms"]


class Caller:
    """An account of the guest, and the words that go before cordon."""

    def __init__(self, account, prefix=""):
        self.account, self.prefix = account, prefix

    def run(self, script, flags=""):
        """The result of the job, with its record as `record`."""
        path = self.account.output("mktemp -u")
        done = self.account.run(f"{self.prefix} cordon run --record {path} {flags} "
                                f"-- sh -c {shlex.quote(script)}")
        kept = self.account.run(f"cat {path}")
        assert kept.returncode == 0, done.stderr
        done.record = validate(json.loads(kept.stdout))
        return done


def enforcers(record):
    return {name: record["limits"][name]["enforced_by"]
            for name in ("memory", "pids", "cpus", "cpu_time")}


def job_cgroups(guest):
    return guest.root.output("find /sys/fs/cgroup -type d -name 'cordon-*' || true").split()


def check_memory(caller, enforcer):
    assert caller.run(USE_200M, "--memory 300M").returncode == 0
    done = caller.run(USE_200M, "--memory 64M")
    assert (done.returncode, done.record["outcome"]["limit"]) == (137, "memory"), done.stderr
    assert done.record["limits"]["memory"] == {"value": 64 << 20, "enforced_by": enforcer,
                                               "hit": True}
    assert 32 << 20 < done.record["usage"]["peak_memory"] <= 65 << 20
    assert "--memory" in done.stderr


def check_pids(caller, enforcer):
    assert caller.run(FORK_40, "--pids 50").stdout == "forked\n"
    done = caller.run(FORK_40, "--pids 10")
    assert done.stdout == ""
    assert done.record["limits"]["pids"] == {"value": 10, "enforced_by": enforcer, "hit": True}
    assert "--pids" in done.stderr


def check_cpus(caller, enforcer):
    record = caller.run(SPIN.format(2), "--cpus 0.1").record
    assert record["limits"]["cpus"]["enforced_by"] == enforcer
    assert record["limits"]["cpus"]["hit"]
    assert spun_under_a_cap(record)


def check_cpu_time(caller, enforcer):
    done = caller.run(f"{SPIN.format(30)} & {SPIN.format(30)}", "--cpu-time 1s")
    assert (done.returncode, done.record["outcome"]["limit"]) == (137, "cpu_time"), done.stderr
    assert done.record["limits"]["cpu_time"]["enforced_by"] == enforcer
    assert 1000 <= done.record["usage"]["cpu_ms"] < 1900


LIMIT_CHECKS = [check_memory, check_pids, check_cpus, check_cpu_time]
