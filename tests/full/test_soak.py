"""Many jobs at once, some losing their supervisor at a random moment, leave nothing behind."""
import concurrent.futures
import contextlib
import http.client
import json
import os
import pathlib
import random
import re
import signal
import struct
import subprocess
import threading
import time

import pytest

from harness import wait_for
from scene import (Sleeper, cgroups_of, descendants, finish, helper_of, leases, read_of_processes,
                   started)
from serving import Sandbox, serving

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
SECONDS_BETWEEN_KILLS = 0.3
ROUNDS = 5
# A process may or may not be holding prepared sandboxes when it is sampled.
DESCRIPTORS_OF_SPARES = 40
# Shares of SOAK_JOBS.
IN_BATCH, IN_PREPARED, IN_SERVER = 0.9, 0.2, 0.1


def jobs_per_round(share):
    return int(int(os.environ.get("SOAK_JOBS", "1000")) * share) // ROUNDS


def holdings(pids):
    """Of processes that are between two jobs."""
    processes = [pathlib.Path(f"/proc/{pid}") for pid in pids]
    statuses = [(process / "status").read_text() for process in processes]
    return {
        "processes": len(processes),
        "descriptors": sum(len(os.listdir(process / "fd")) for process in processes),
        "mounts": (processes[0] / "mountinfo").read_text().count("\n"),
        "KiB": sum(int(re.search(r"RssAnon:\s*(\d+)", status)[1]) for status in statuses),
    }


def assert_flat(samples, spare_descriptors=0):
    print(*samples, sep="\n")
    first, last = samples[0], samples[-1]
    assert last.pop("KiB") < first.pop("KiB") + 512
    assert abs(last.pop("descriptors") - first.pop("descriptors")) <= spare_descriptors
    assert last == first


@contextlib.contextmanager
def random_kills(top, spared=()):
    """Of the processes below `top`: supervisors, inits, helpers and jobs. Gives their list."""
    killed, done, chance = [], threading.Event(), random.Random(1)

    def keep_killing():
        while not done.wait(chance.expovariate(1 / SECONDS_BETWEEN_KILLS)):
            with contextlib.suppress(OSError, IndexError):
                pid = chance.choice([pid for pid in descendants(top) if pid not in spared])
                with open(os.pidfd_open(pid)) as process:
                    if pid in descendants(top):
                        signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
                        killed.append(pid)

    killer = threading.Thread(target=keep_killing)
    killer.start()
    try:
        yield killed
    finally:
        done.set()
        killer.join()


def assert_nothing_is_left(net, ids):
    gc = net("gc")
    assert gc.returncode == 0, gc.stdout + gc.stderr
    assert not [path for name in ("running", "prepared", "sessions", "scratch", "unfinished")
                for path in net.state.glob(f"{name}/*")]
    assert not cgroups_of(*ids) and not list(net.folder.rglob(".cordon-*"))
    build = str(pathlib.Path(net.program).parent)
    assert not [pid for pid, maps in read_of_processes("maps").items() if f"{build}/" in maps]


def run_mixed(batch, jobs, ids):
    """Every line is answered. Gives how many did not end as they should."""
    lines = [json.dumps({"id": status, "command": ["sh", "-c", script], "limits": limits,
                         "files": {"input": "text"}}) for status, script, limits in jobs]
    threading.Thread(target=print, args=lines,
                     kwargs={"sep": "\n", "file": batch.stdin, "flush": True}).start()
    disturbed = 0
    for _ in jobs:
        result = json.loads(batch.stdout.readline())
        record = result.get("record")
        assert not record or record["cleanup"]["verdict"] == "pass", result
        disturbed += result.get("status") != result.get("id")
        ids += [record["id"]] if record else []
    return disturbed


def test_a_batch_of_mixed_jobs_with_random_kills_leaves_nothing_and_stays_flat(net):
    """Half of the workers are spared, so that a leak would have time to show."""
    chance, samples, ids, kills = random.Random(1), [], [], 0
    with started(net, "batch", "-", "--prepare", "0", "--jobs=2", "--out=out", "--no-quarantine",
                 "--allow-host=api.test", env=NO_CACHE, stderr=subprocess.DEVNULL) as batch:
        # Workers start as they are needed.
        wait_for(lambda: not run_mixed(batch, MIXED * 4, ids)
                 and len(descendants(batch.pid)) == WORKERS, seconds=240)
        lasting = [batch.pid, *descendants(batch.pid)[:WORKERS // 2]]
        for _ in range(ROUNDS):
            with random_kills(batch.pid, lasting) as killed:
                disturbed = run_mixed(batch, chance.choices(MIXED, k=jobs_per_round(IN_BATCH)), ids)
            assert disturbed <= 2 * len(killed)
            kills += len(killed)
            wait_for(lambda: not run_mixed(batch, MIXED, ids)
                     and len(descendants(batch.pid)) == WORKERS, seconds=240)
            time.sleep(0.5)
            samples.append(holdings(lasting))
        finish(batch)
    print(f"{len(ids)} jobs of a batch, {kills} kills")
    assert kills
    assert_nothing_is_left(net, ids)
    assert_flat(samples)


def test_so_does_a_batch_whose_lines_find_a_prepared_sandbox(net):
    """Only a batch that waits for its lines prepares any."""
    chance, samples, ids, kills = random.Random(1), [], [], 0

    def run_one_by_one(jobs):
        disturbed = 0
        for job in jobs:
            time.sleep(0.02)
            disturbed += run_mixed(batch, [job], ids)
        return disturbed

    with started(net, "batch", "-", "--jobs=2", "--out=out", "--allow-host=api.test", env=NO_CACHE,
                 stderr=subprocess.DEVNULL) as batch:
        assert not run_one_by_one(MIXED)
        lasting = [batch.pid, descendants(batch.pid)[0]]
        for _ in range(ROUNDS):
            with random_kills(batch.pid, lasting) as killed:
                disturbed = run_one_by_one(chance.choices(MIXED, k=jobs_per_round(IN_PREPARED)))
            assert disturbed <= 2 * len(killed)
            kills += len(killed)
            samples.append(holdings(lasting))
        finish(batch)
    prepared = sum("prepared" in record for record in net.records())
    print(f"{len(ids)} jobs of a batch, {prepared} in prepared sandboxes, {kills} kills")
    assert kills and prepared
    assert_nothing_is_left(net, ids)
    assert_flat(samples, DESCRIPTORS_OF_SPARES)


SERVED = [(0, "true"), (3, "cat input; exit 3"), (0, "cp input result; (setsid sleep 50 &)"),
          (1, "head -c 20M /dev/zero > big"), (127, "no-such-command"),
          (2, "getent hosts other.test")]


def use_sandbox(server, job):
    """Its id, if it was made, and whether all went as it should. It closes its connections."""
    kept = server.net.stack
    with contextlib.ExitStack() as server.net.stack:
        used = use_over_open_connections(server, job)
    server.net.stack = kept
    return used


def use_over_open_connections(server, job):
    status, made = server.api("POST", "/sandboxes", {"templateID": "base"})
    if status != 201:
        return None, False
    box = Sandbox(server, made)
    try:
        box.files("POST", "input", b"text")
        end = box.run(job[1])[1]
        return box.id, end.get("exitCode") == job[0] and box.files("GET", "input") == (200, b"text")
    except (AttributeError, ValueError, struct.error, http.client.HTTPException):
        return box.id, False
    finally:
        assert server.api("DELETE", box.path)[0] in (204, 404, 500)


@pytest.mark.parametrize("spares", [0, 2])
def test_a_server_of_mixed_jobs_with_random_kills_leaves_nothing_and_stays_flat(net, spares):
    chance, samples, ids, kills = random.Random(1), [], [], 0
    flags = f"--prepare={spares}", "--scratch=memory", "--disk=8M"
    with serving(net, *flags, env=NO_CACHE) as server:
        lasting = [server.process.pid, helper_of(server.process, "cordon-http")]
        for _ in range(ROUNDS):
            with random_kills(server.process.pid, lasting) as killed:
                used = [use_sandbox(server, job)
                        for job in chance.choices(SERVED, k=jobs_per_round(IN_SERVER))]
            assert sum(not went_well for _, went_well in used) <= 2 * len(killed)
            # A spare that was killed just now takes a moment to end.
            time.sleep(0.5 * bool(spares))
            assert all(use_sandbox(server, job)[1] for job in SERVED)
            ids += [id for id, _ in used if id]
            kills += len(killed)
            time.sleep(0.5)
            samples.append(holdings(lasting))
        assert server.api("GET", "/sandboxes") == (200, [])
    print(f"{len(ids)} sandboxes of a server, {kills} kills")
    assert any("prepared" in record for record in net.records()) == bool(spares)
    assert_nothing_is_left(net, ids)
    assert_flat(samples, DESCRIPTORS_OF_SPARES if spares else 0)
