"""A job sees its own memory and CPUs, so a runtime that sizes itself by them fits."""
import json
import os

import pytest

from harness import LONGER
from optional import need

LOOK = """
import json, os, subprocess, time
def free():
    line = subprocess.check_output(["free", "-m"], text=True).splitlines()[1]
    return [int(word) for word in line.split()[1:3]]
def lines(path, start):
    return sum(line.startswith(start) for line in open(path))
def unused():
    return os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGESIZE") >> 20
total, before = free()
held, give_up = b"x" * (64 << 20), time.time() + 20
while free()[1] < before + 48 and time.time() < give_up:
    time.sleep(0.02)
print(json.dumps({
    "memory": [total, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") >> 20],
    "in use": [free()[1], total - unused()],
    "cpus": [os.cpu_count(), len(os.sched_getaffinity(0)), lines("/proc/cpuinfo", "processor"),
             lines("/proc/stat", "cpu") - 1],
}))
"""
# Each keeps 40 MB alive while it allocates several times its limit.
JAVA = """
public class Churn {
    public static void main(String[] arguments) {
        byte[][] alive = new byte[4000][];
        for (int i = 0; i < 150_000; i++)
            alive[i % alive.length] = new byte[10_000];
    }
}
"""
NODE = """
const alive = new Array(5000);
for (let i = 0; i < 60000; i++) alive[i % alive.length] = new Array(1000).fill(i + 0.5);
"""


@pytest.mark.everywhere
def test_a_job_is_told_its_own_memory_and_cpus(cordon):
    result = cordon.python(LOOK, "--memory", "256M", "--cpus", "1")
    seen = json.loads(result.stdout)
    assert (seen["memory"], seen["cpus"]) == ([256, 256], [1] * 4)
    assert all(48 <= used <= 128 for used in seen["in use"]), seen


def test_a_limit_above_the_machine_shows_the_machine(cordon):
    code = "import os; print(os.cpu_count(), os.sysconf('SC_PHYS_PAGES'))"
    result = cordon.python(code, "--memory", "60000G", "--cpus", str(os.cpu_count()))
    assert result.stdout == cordon.bare("python3", "-c", code).stdout


def test_a_question_that_init_cannot_answer_goes_to_the_kernel(cordon):
    code = ("import ctypes, os; libc = ctypes.CDLL(None, use_errno=True)\n"
            "print(libc.sysinfo(None), os.strerror(ctypes.get_errno()))\n"
            "PR_SET_DUMPABLE = 4; libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)\n"
            "print(os.sysconf('SC_PHYS_PAGES'))")
    result = cordon.python(code, "--memory", "256M")
    assert result.stdout == f"-1 Bad address\n{os.sysconf('SC_PHYS_PAGES')}\n"


@pytest.mark.parametrize("memory, name, source, runtime", [
    ("256M", "Churn.java", JAVA, "java"), ("192M", "churn.js", NODE, "node")], ids=["java", "node"])
def test_a_runtime_whose_live_data_fits_is_not_killed(cordon, memory, name, source, runtime):
    need(runtime)
    cordon.write(name, source)
    result = cordon("run", "--in", name, "--memory", memory, *LONGER, "--", runtime, name)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
