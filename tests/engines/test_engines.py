"""The image under Podman and Docker, as the guide runs it and with their defaults."""
import json
import re

import pytest

from containers import VERSION, docker_run_line

NAME = f"localhost/cordon:{VERSION}"
ENGINES = pytest.mark.parametrize("engine", ["podman", "docker"])
THERE = "cd /opt/cordon/packaging/container\n"
JOB = """echo '{"command": ["python3", "-c", "print(6 * 7)"], "limits": {"memory": "200M"}}' | """
RUN_CODE = """
until curl -sf http://127.0.0.1:7420/health > /dev/null; do sleep 1; done
eval "$({logs} 2> /dev/null | grep ^export)"
curl -sf -H "X-API-Key: $E2B_API_KEY" "$E2B_API_URL/run_code" \
    -d '{{"language": "nodejs", "code": "console.log(6 * 7)", "run_timeout": 200}}'
"""


@pytest.fixture(scope="module")
def root(engines):
    account = engines.root
    account.output("systemctl start docker", 600)
    account.output("for engine in podman docker; do\n"
                   "    $engine load -q -i /opt/cordon/build/engines/cordon.tar &\n"
                   "done; wait; podman --version; docker --version", 1200)
    return account


def line(engine, *more):
    return THERE + docker_run_line().replace("docker run", " ".join([engine, "run", *more]))


@ENGINES
def test_the_guides_line_serves_a_program_and_drains(root, engine):
    root.output(line(engine, "-d", "--name", "server"), 300)
    reply = root.output(RUN_CODE.format(logs=f"{engine} logs server"), 400)
    assert json.loads(reply)["run_result"]["stdout"] == "42\n"
    assert root.output(f"{engine} wait server & sleep 10; {engine} stop server > /dev/null; wait",
                       300) == "0"


@ENGINES
def test_each_setting_is_needed_and_is_named_where_it_is_missing(root, engine):
    def named(script):
        done = root.run(f"{script} run -- true", 300)
        assert done.returncode == 125, done.stderr
        return re.findall(r"--security-opt (\w+)=", done.stderr)

    proc = "unmask" if engine == "podman" else "systempaths"
    # Podman's filter shows only in a user namespace, which its AppArmor profile forbids first.
    assert named(f"{engine} run --rm {NAME}") == ["seccomp"] * (engine == "docker") + [
        proc, "apparmor"]
    for setting, name in ("systempaths", proc), ("apparmor", "apparmor"), ("seccomp", "seccomp"):
        assert named(re.sub(rf"--security-opt {setting}=\S+", "", line(engine))) == [name]


@pytest.mark.parametrize("engine, flags, enforcer", [
    ("podman", "", "watchdog"),
    ("docker", "", "watchdog"),
    ("podman", "--security-opt unmask=/sys/fs/cgroup --runtime runc", "cgroup-v2"),
    ("docker", "--security-opt writable-cgroups=true", "cgroup-v2"),
])
def test_jobs_get_cgroups_where_the_container_may_write_its_own(root, engine, flags, enforcer):
    script = line(engine, "-i", flags).replace(THERE, THERE + JOB) + " batch -"
    result = json.loads(root.output(script, 400))
    assert result["stdout"] == "42\n"
    assert result["record"]["limits"]["memory"]["enforced_by"] == enforcer


def test_the_compose_file_serves_a_program(root):
    root.output(THERE + "docker compose up -d", 400)
    reply = root.output(THERE + RUN_CODE.format(logs="docker compose logs --no-log-prefix"), 400)
    root.output(THERE + "docker compose down", 300)
    assert json.loads(reply)["run_result"]["stdout"] == "42\n"
