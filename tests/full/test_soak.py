"""Many jobs at once, some losing their supervisor at a random moment, leave nothing behind."""
import concurrent.futures
import contextlib
import json
import os
import pathlib
import random
import re
import subprocess
import threading
import time

from harness import wait_for
from scene import Sleeper, cgroups_of, descendants, finish, leases, read_of_processes, started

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


MIXED = [
    (0, "true", {}), (3, "cat input; exit 3", {}), (0, "cp input result", {}),
    (123, "cp /bin/true program", {}), (139, "kill -SEGV $$", {}), (0, "(setsid sleep 50 &)", {}),
    (124, "sleep 50", {"timeout": "20ms"}), (137, "head -c 200K /dev/zero", {"output": "100K"}),
    (1, "head -c 2M /dev/zero > /tmp/big", {"disk": "1M"}), (127, "exec no-such-command", {}),
    (137, "dd if=/dev/zero of=/dev/null bs=30M count=999", {"memory": "8M"}),
    (2, "getent hosts other.test", {}), (0, "getent hosts api.test", {}),
]

# Otherwise malloc sooner or later keeps about a MiB that a worker has freed, which hides a leak.
NO_CACHE = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mmap_threshold=131072"}
WORKERS = 4


def holdings(batch):
    """Of a batch between two jobs."""
    processes = [pathlib.Path(f"/proc/{pid}") for pid in [batch.pid, *descendants(batch.pid)]]
    statuses = [(process / "status").read_text() for process in processes]
    return {
        "processes": len(processes),
        "descriptors": sum(len(os.listdir(process / "fd")) for process in processes),
        "mounts": (processes[0] / "mountinfo").read_text().count("\n"),
        "KiB": sum(int(re.search(r"RssAnon:\s*(\d+)", status)[1]) for status in statuses),
    }


def run_mixed(batch, jobs):
    """Gives their ids."""
    lines = [json.dumps({"id": status, "command": ["sh", "-c", script], "limits": limits,
                         "files": {"input": "text"}}) for status, script, limits in jobs]
    threading.Thread(target=print, args=lines,
                     kwargs={"sep": "\n", "file": batch.stdin, "flush": True}).start()
    results = [json.loads(batch.stdout.readline()) for _ in jobs]
    assert [result for result in results if result["status"] != result["id"]
            or result["record"]["cleanup"]["verdict"] != "pass"] == []
    return [result["record"]["id"] for result in results]


def test_mixed_jobs_leave_descriptors_mounts_cgroups_and_memory_flat(net):
    """SOAK_JOBS sets their number."""
    chance, samples, ids = random.Random(1), [], []
    per_round = int(os.environ.get("SOAK_JOBS", "1000")) // 5
    with started(net, "batch", "-", "--prepare", "0", "--jobs=2", "--out=out",
                 "--allow-host=api.test", "--no-quarantine", env=NO_CACHE) as batch:
        # Workers start as they are needed.
        wait_for(lambda: run_mixed(batch, MIXED * 4) and len(descendants(batch.pid)) == WORKERS,
                 seconds=240)
        for _ in range(5):
            ids += run_mixed(batch, chance.choices(MIXED, k=per_round))
            time.sleep(0.5)
            samples.append({**holdings(batch), "cgroups": len(cgroups_of(*ids))})
        assert finish(batch).returncode == 0
    print(*samples, sep="\n")
    first, last = samples[0], samples[-1]
    assert last.pop("KiB") < first.pop("KiB") + 512
    assert last == first and not last["cgroups"] and not leases(net)
