"""Many jobs at once, some losing their supervisor at a random moment, leave nothing behind."""
import concurrent.futures
import contextlib
import json
import pathlib
import random
import subprocess

from scene import Sleeper, cgroups_of, leases, read_of_processes

JOBS, AT_ONCE, KILLED_SHARE = 1000, 32, 0.3


def test_a_thousand_jobs_leave_nothing_after_gc(cordon):
    sleeper, chance = Sleeper(), random.Random(1)
    script = f"(setsid {sleeper} &); cp input /tmp/copy; sleep 0.05; echo done"
    cordon.write("input", "text\n")
    mounts = pathlib.Path("/proc/self/mountinfo")
    mounts_before = mounts.read_text()

    def run(patience):
        with cordon.start("run", "--in", "input", "--", "sh", "-c", script) as process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(patience)
            process.kill()
            return *process.communicate(timeout=60), process.returncode

    # From a millisecond to a second, evenly in the exponent, so that every stage is met.
    patiences = [10 ** chance.uniform(-3, 0) if chance.random() < KILLED_SHARE else 120
                 for _ in range(JOBS)]
    with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
        results = list(pool.map(run, patiences))
    spared = [result for result, patience in zip(results, patiences) if patience == 120]
    assert [result for result in spared if (result[0], result[2]) != ("done\n", 0)] == []

    gc = cordon("gc")
    assert gc.returncode == 0, gc.stdout + gc.stderr
    records = cordon.records()
    assert len(records) >= len(spared)
    assert {record["outcome"]["status"] for record in records} == {"exited", "killed"}
    assert [record["cleanup"] for record in records if record["cleanup"]["verdict"] != "pass"] == []
    assert (leases(cordon), json.loads(cordon("ps", "--json").stdout)["jobs"]) == ([], [])
    assert len(list(cordon.state.glob("records/*"))) == len(records)
    assert sleeper.pids() == []
    build = str(pathlib.Path(cordon.program).parent)
    assert [pid for pid, maps in read_of_processes("maps").items()
            if f"{build}/cordon-init" in maps or f"{build}/cordon\n" in maps] == []
    assert cgroups_of(*(record["id"] for record in records)) == []
    assert mounts.read_text() == mounts_before
