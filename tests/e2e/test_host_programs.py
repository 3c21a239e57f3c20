"""cordon runs a few programs on the host, and never one that a job has left."""
import json

import pytest

from harness import PATH
from projects import PROJECT


def plant(cordon, folder, name):
    """Returns the caller's variables, and the file that the program makes."""
    canary = cordon.home / "ran"
    cordon.write(f"{folder}/{name}", f"#!/bin/sh\necho > {canary}; echo value\n").chmod(0o755)
    variables = {"PATH": f"{cordon.folder / folder}:{PATH}"}
    assert cordon.bare("env", name, env=variables).returncode == 0
    canary.unlink()
    return variables, canary


@pytest.mark.parametrize("folder, flag", [
    ("tools", PROJECT), ("node_modules/.bin", "--in=."), ("env/bin", "--out=."),
    ("env/bin", "--in=.")])
def test_no_package_client(cordon, folder, flag):
    cordon.write("env/pyvenv.cfg")
    variables, canary = plant(cordon, folder, "pip")
    cordon.sh("true", flag, "--allow-registry=pip", env=variables)
    assert cordon.record() and not canary.exists()


def test_no_command_that_mints(cordon):
    variables, canary = plant(cordon, "tools", "issue")
    secret = {"name": "A", "host": "a.test", "mint": ["issue"], "revoke": ["true"], "why": "a test"}
    cordon.write("p.json", json.dumps({"version": 1, "secrets": [secret]}))
    result = cordon.sh("true", PROJECT, "--profile=p.json", "--allow-mint", env=variables)
    assert result.returncode == 125 and "could not be started" in result.stderr
    assert not canary.exists()


def test_no_command_that_revokes_when_gc_tries_again(cordon):
    variables, canary = plant(cordon, "tools", "withdraw")
    secret = {"name": "A", "host": "a.test", "mint": ["uname", "-v"], "revoke": ["withdraw"],
              "why": "a test"}
    cordon.write("p.json", json.dumps({"version": 1, "secrets": [secret]}))
    cordon.sh("true", PROJECT, "--profile=p.json", "--allow-mint", env=variables)
    assert [each["status"] for each in cordon.record()["secrets"]] == ["unrevoked"]
    assert cordon("gc", env=variables).returncode != 0 and not canary.exists()
    cordon.write("../elsewhere/withdraw", "#!/bin/sh\n").chmod(0o755)
    assert cordon("gc", env={"PATH": f"{cordon.base}/elsewhere:{PATH}"}).returncode == 0


def test_no_module_or_settings_for_the_client(cordon):
    seen = cordon.home / "seen"
    cordon.write("../elsewhere/pip", f"#!/bin/sh\necho $PYTHONPATH,$PIP_CONFIG_FILE > {seen}\n") \
        .chmod(0o755)
    variables = {"PATH": f"{cordon.base}/elsewhere:{PATH}", "PIP_CONFIG_FILE": f"{cordon.folder}/c",
                 "PYTHONPATH": f"{cordon.folder}/src:/opt/a"}
    cordon.sh("true", "--in=.", "--allow-registry=pip", env=variables)
    assert seen.read_text() == f"/opt/a,{cordon.folder}/c\n"
    result = cordon.sh("true", PROJECT, "--allow-registry=pip", env=variables)
    assert seen.read_text() == "/opt/a,\n" and "ignored PIP_CONFIG_FILE" in result.stderr


def test_no_diff(cordon):
    variables, canary = plant(cordon, "tools", "diff")
    cordon.write("a", "1\n")
    cordon.sh("echo 2 > a", PROJECT, "--review")
    assert "-1\n+2\n" in cordon("diff", env=variables).stdout and not canary.exists()


@pytest.mark.parametrize("name, command", [
    ("pip", ["run", "--allow-registry=pip", "--", "true"]),
    ("skopeo", ["image", "pull", "127.0.0.1:1/app"]),
    ("kubectl", ["batch", "jobs", "--engine=kubernetes"]),
    ("sbatch", ["batch", "jobs", "--engine=slurm"])],
    ids=["pip", "skopeo", "kubectl", "sbatch"])
@pytest.mark.parametrize("cordon", ["user"], indirect=True)
def test_none_from_a_folder_that_was_an_earlier_jobs_project(cordon, name, command):
    variables, canary = plant(cordon, "other/tools", name)
    cordon.write(f"other/tools/{name}", f"#!/bin/sh\necho > {canary}; exit 1\n").chmod(0o755)
    for other in "squeue", "scancel", "scontrol", "sbatch", "kubectl":
        cordon.write(f"../elsewhere/{other}", "#!/bin/sh\nexit 1\n").chmod(0o755)
    variables["PATH"] = f"{cordon.folder}/other/tools:{cordon.base}/elsewhere:{PATH}"
    cordon.write("jobs", '{"command": ["true"]}\n')
    cordon(*command, env=variables)
    assert canary.exists()
    canary.unlink()
    assert cordon.sh("true", "--project=other").returncode == 0
    result = cordon(*command, env=variables)
    assert not canary.exists()
    assert name == "pip" or f"passed over {cordon.folder}/other/tools/{name}" in result.stderr
