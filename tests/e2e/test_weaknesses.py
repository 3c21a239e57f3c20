"""A host with no cgroup is said once, and again when that changes or matters."""
import json

import pytest

from harness import NO_CGROUP
from scene import at_terminal

NONE = {"CORDON_CGROUP": "none"}


def told(cordon, script="true", *flags, env=NONE):
    return cordon.sh(script, *flags, env=env).stderr.count(NO_CGROUP)


@pytest.mark.everywhere
def test_it_is_said_once_in_a_short_line_and_recorded_every_time(cordon):
    (line,) = cordon.sh("true", env=NONE).stderr.splitlines()
    assert line.startswith(NO_CGROUP) and line.endswith("cordon doctor") and len(line) <= 80
    assert cordon.sh("true", "--timeout=1m", env=NONE).stderr == ""
    assert "CORDON_CGROUP" in cordon.record()["runtime"]["weaknesses"][0]
    assert "CORDON_CGROUP" in cordon.sh("true", "--strict", env=NONE).stderr


def test_doctor_gives_the_cause_each_time_and_does_not_use_up_the_line(caller):
    for _ in range(2):
        checks = json.loads(caller("doctor", "--json", env=NONE).stdout)["checks"]
        assert any("CORDON_CGROUP" in check["observed"] for check in checks)
    assert told(caller) == 1


def test_it_is_said_again_for_another_limit_and_whenever_one_is_met(caller):
    assert [told(caller, "true", *flags) for flags in ([], ["--memory=64M"]) * 2] == [1, 1, 0, 0]
    hog = "dd if=/dev/zero of=/dev/null bs=200M count=50"
    assert [told(caller, hog, f"--memory={size}M") for size in (64, 64, 80)] == [1, 1, 1]


def test_it_is_said_again_after_it_has_changed(cordon):
    assert [told(cordon), told(cordon)] == [1, 0]
    # The caller has a cgroup then, or lacks it for another cause.
    assert told(cordon, env={}) == len(cordon.record()["runtime"]["weaknesses"])
    assert told(cordon) == 1


def test_what_a_script_was_told_is_said_again_at_a_terminal(caller):
    def shown():
        return at_terminal(caller, "run", "true", env=NONE)[1].count(NO_CGROUP)

    assert [told(caller), shown(), shown(), told(caller)] == [1, 1, 0, 0]
