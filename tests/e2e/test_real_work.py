"""Ordinary work runs unchanged under the default profile."""
import json
import shlex
import shutil

import pytest

from harness import LONGER, NO_CGROUP, PATH, ROOT, said
from optional import need
from scene import files_in, only_line

JOBS = sorted((ROOT / "tests/e2e/jobs").glob("*.sh"))
NEEDS = {"chromium": ["chromium"], "java": ["javac"], "node-workers": ["node"],
         "npm-install": ["npm"]}


@pytest.mark.parametrize("script", JOBS, ids=lambda path: path.stem)
def test_real_job_runs_unchanged(cordon, script):
    need(*NEEDS.get(script.stem, []))
    cordon.write("job.sh", script.read_bytes())
    result = cordon("run", "--in", "job.sh", *LONGER, "--", "bash", "job.sh", timeout=300)
    assert (result.returncode, result.stdout.splitlines()[-1:]) == (0, ["ok"]), result.stderr
    assert not said(result)
    assert cordon.record()["cleanup"]["verdict"] == "pass"


def test_the_readme_command_releases_its_summary(cordon):
    shutil.copytree(ROOT / "examples/analysis", cordon.folder / "examples/analysis")
    result = cordon("run", "--in", "examples/analysis", "--out", "results", "--",
                    "python3", "analyze.py")
    assert (result.returncode, said(result)) == (0, [])
    assert "regions, revenue" in result.stdout
    assert files_in(cordon.folder / "results") == ["summary.csv"]
    assert (cordon.folder / "results/summary.csv").read_text().startswith("region,revenue")


def test_asyncio_wakes_itself(cordon):
    code = "import asyncio; print(asyncio.run(asyncio.to_thread(lambda: 42)))"
    assert cordon.python(code).stdout == "42\n"


def test_multiprocessing_has_its_locks(cordon):
    code = ("import multiprocessing as m\n"
            "with m.Lock(), m.Pool(2) as pool: print(pool.map(abs, [-1, -2]))")
    assert cordon.python(code).stdout == "[1, 2]\n"


@pytest.mark.parametrize("command", [["java", "--version"], ["node", "-p", "6 * 7"]],
                         ids=["java", "node"])
def test_a_runtime_that_reserves_much_starts_in_little_memory(cordon, command):
    need(command[0])
    result = cordon("run", "--memory", "256M", "--", *command)
    assert result.returncode == 0 and result.stdout, result.stderr


def test_a_cache_under_home_never_reaches_the_real_home(cordon):
    script = 'mkdir "$HOME/.cache" && echo cached > "$HOME/.cache/tool"'
    assert cordon.sh(script).returncode == 0
    assert files_in(cordon.home) == []
    cordon.bare("sh", "-c", script)
    assert files_in(cordon.home) == [".cache/tool"]


def test_the_standard_streams_can_be_opened_by_name(cordon):
    result = cordon.sh("cat /dev/stdin > /dev/stdout && echo err > /dev/stderr", input="in\n")
    assert (result.returncode, result.stdout) == (0, "in\n")
    assert result.stderr.endswith("err\n")


def test_a_job_serves_port_80_on_its_own_loopback(cordon):
    code = ("import socket\n"
            "server = socket.create_server(('127.0.0.1', 80))\n"
            "socket.create_connection(('localhost', 80)).send(b'hi')\n"
            "print(server.accept()[0].recv(2).decode())")
    assert cordon.python(code).stdout == "hi\n"


def test_a_job_finds_the_usual_surroundings(cordon):
    result = cordon.sh('set -ex; test "$(id -un)" = "$USER"; id -gn; test -x "$SHELL"; '
                       'test -n "$LANG"; getent services http; getent protocols tcp; '
                       'test -s /etc/os-release; test -s /etc/ld.so.cache; touch /var/tmp/file')
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name, status", [("python3", 0), ("only-mine", 127)])
def test_a_toolchain_outside_is_named_with_the_mount_that_brings_it(cordon, name, status):
    tool = cordon.write(f"my tools/bin/{name}", "#!/bin/sh\necho mine\n", 0o755)
    env = {"PATH": f"{tool.parent}:{PATH}"}
    first = cordon("run", "--", name, "--version", env=env)
    assert first.returncode == status and "mine" not in first.stdout
    flags = shlex.split(only_line(first).split("use yours with")[1])
    assert flags == ["--mount", str(tool.parent.parent)]
    second = cordon("run", *flags, "--", name, "--version", env=env)
    assert (second.stdout, said(second)) == ("mine\n", [])


def test_a_weaker_control_is_said_aloud_and_recorded(cordon):
    result = cordon.sh("true")
    record = cordon.record()
    weaknesses = record["runtime"]["weaknesses"]
    assert len(result.stderr.splitlines()) == len(weaknesses)
    assert (NO_CGROUP in result.stderr) == any(
        not record["limits"][limit]["enforced_by"].startswith("cgroup")
        for limit in ("memory", "pids", "cpus", "cpu_time"))


def test_barred_user_namespaces_are_named_by_run_and_by_doctor(cordon):
    def capped(most, *words):
        # The setting belongs to the user namespace that unshare has just made.
        return cordon.bare("unshare", "--map-root-user", "sh", "-ec",
                           f'echo {most} > /proc/sys/user/max_user_namespaces; exec "$@"', "-",
                           cordon.program, *words)

    fix = "sysctl -w user.max_user_namespaces"
    run, doctor = capped(0, "run", "--", "echo", "ran"), capped(0, "doctor", "--json")
    assert (run.returncode, run.stdout) == (125, "")
    assert fix in only_line(run)
    assert (doctor.returncode, json.loads(doctor.stdout)["verdict"]) == (1, "fail")
    assert fix in doctor.stdout
    if not cordon.is_root:
        assert capped(100, "run", "--", "echo", "ran").stdout == "ran\n"
