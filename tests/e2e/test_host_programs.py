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
    ("tools", PROJECT), ("node_modules/.bin", "--in=."), ("env/bin", "--out=.")])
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


def test_no_diff(cordon):
    variables, canary = plant(cordon, "tools", "diff")
    cordon.write("a", "1\n")
    cordon.sh("echo 2 > a", PROJECT, "--review")
    assert "-1\n+2\n" in cordon("diff", env=variables).stdout and not canary.exists()
