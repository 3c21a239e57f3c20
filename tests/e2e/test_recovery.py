"""Pause, approved profiles, rollback and resume."""
import json
import os
import signal

import pytest

from harness import ROOT, said
from scene import WAIT, files_in, finish, only_line, running
from servers import profile, read_to_end, serve, trust, web

PROFILE = """
version: 1
name: build
threat: {{attacker_controls: code, trusted_inputs: none, sensitivity: public, worst_case: errors}}
env: [{{name: EDITION, value: "{}", why: to tell versions apart}}]
waive: [{{check: pinned-image, why: a test}}, {{check: cgroup-limits, why: a test}}]
"""


def report(cordon, *words):
    result = cordon(*words, "--json")
    return result.returncode, json.loads(result.stdout)


def add(cordon, text):
    cordon.write("build.yaml", text)
    return report(cordon, "profile", "add", "build.yaml", "--by=tester", "--why=a test")


def edition(cordon):
    return cordon.sh("printf $EDITION", "--profile=build").stdout


def test_a_pause_refuses_jobs_and_releases_and_doctor_agrees(cordon):
    cordon.write("source/file")
    assert cordon("pause", "--by=tester", "--why=a drill").returncode == 0
    job, release = cordon.sh("echo ran"), cordon("release", "source", "copy")
    assert (job.returncode, job.stdout, cordon.record()["outcome"]["status"]) == \
        (125, "", "refused")
    assert "tester" in only_line(job) and "a drill" in only_line(release)
    assert release.returncode == 2 and not (cordon.folder / "copy").exists()
    assert cordon("doctor").returncode == 1


@pytest.mark.everywhere
def test_a_pause_cuts_the_network_and_revokes_the_secrets_of_a_running_job(net):
    site = web(net)
    secret = {"name": "TOKEN", "host": "api.test", "why": "a test", "mint": ["echo", "value 123"],
              "revoke": ["touch", str(net.home / "revoked")]}
    fetch = "curl -s -m 20 -H \"Authorization: Bearer $TOKEN\" https://api.test/ > /dev/null"
    flags = *profile(net, secrets=[secret]), *trust(net), "--allow-mint"
    with running(net, f"{fetch}; {WAIT}; {fetch} || echo cut", *flags) as process:
        assert len(site.requests) == 1
        status, pause = report(net, "pause")
        assert (status, [job["verdict"] for job in pause["jobs"]]) == (0, ["pass"])
        assert (net.home / "revoked").exists() and process.poll() is None
        result = finish(process)
    assert (result.stdout, len(site.requests)) == ("cut\n", 1) and "pause" in said(result)[0]
    record = net.record()
    assert record["cut_at"] and record["cleanup"]["verdict"] == "pass"
    assert record["secrets"][0]["status"] == "revoked"


def test_a_pause_cuts_a_connection_that_is_open(net):
    received = []
    serve(net, lambda connection: received.append(read_to_end(connection)), 7000)
    script = f"exec 3<> /dev/tcp/api.test/7000; {WAIT}; echo late >&3; cat <&3; echo done"
    with running(net, f"bash -c '{script}'", "--allow-host=api.test:7000") as process:
        assert net("pause").returncode == 0
        finish(process)
    assert b"late" not in b"".join(received)


@pytest.mark.slow
def test_a_running_jobs_outputs_wait_in_quarantine_until_resume(caller):
    with running(caller, f"mkdir d; echo kept > d/file; {WAIT}", "--out=out") as process:
        assert caller("pause").returncode == 0
        result = finish(process)
    assert result.returncode == 123 and not os.listdir(caller.folder / "out")
    assert any("paused" in line for line in said(result))
    job = caller.record()["id"]
    for path in [*caller.state.glob("quarantine/*"), *caller.state.glob("records/*")]:
        os.utime(path, (0, 0))
    assert report(caller, "gc")[1]["pruned"] == 0
    caller.write("build.yaml", PROFILE.format(1))
    status, resume = report(caller, "resume", "build.yaml")
    assert (status, resume["paused"]) == (0, False)
    assert [step["id"] for step in resume["steps"]] == ["reconcile", "canary", "scoreboard", "lift"]
    assert caller("release", "--job", job, "out").returncode == 0
    assert files_in(caller.folder / "out") == ["d/file"]


def test_a_job_that_was_not_cut_is_unknown_and_keeps_the_pause(caller):
    with running(caller) as process:
        process.send_signal(signal.SIGSTOP)
        status, pause = report(caller, "pause")
        assert (status, pause["jobs"][0]["verdict"]) == (3, "unknown")
        status, resume = report(caller, "resume")
        assert (status, resume["paused"], len(resume["steps"])) == (3, True, 1)
    incident = caller.state / "incidents" / pause["incident"]["id"]
    kept = json.loads((incident / "state.json").read_text())
    assert [job["id"] for job in kept["jobs"]] == [pause["jobs"][0]["id"]]


@pytest.mark.slow
def test_what_does_not_verify_is_not_added_and_lifts_no_pause(caller):
    status, result = add(caller, PROFILE.format(1) + "review_by: 2020-01-01\n")
    assert (status, result["profile"]) == (1, None) and "review-date" in result["problems"][0]
    assert report(caller, "profile", "list")[1]["added"] == []
    caller("pause")
    result = caller("resume", "build.yaml")
    assert result.returncode == 1 and "review-date" in result.stdout
    assert caller.sh("true").returncode == 125


@pytest.mark.slow
def test_rollback_goes_back_one_verified_version_at_a_time(caller):
    for number in 1, 2, 3:
        text = PROFILE.format(number).replace("\n", "\r\n").encode("utf-16")
        assert add(caller, text)[1]["profile"]["version"] == number
    assert edition(caller) == "3"
    for expected in "2", "1":
        status, result = report(caller, "profile", "rollback", "build")
        assert (status, result["profile"]["restores"], edition(caller)) == \
            (0, int(expected), expected)
    before = json.loads((caller.state / f"incidents/{result['incident']['id']}/state.json")
                        .read_text())
    assert len(before["profiles"][0]["versions"]) == 4
    assert "no earlier" in only_line(caller("profile", "rollback", "build"))
    assert caller("profile", "rollback", "build", "3").returncode == 0 and edition(caller) == "3"
    stored = caller.state / "profiles/build/000006.json"
    stored.write_text(stored.read_text().replace("public", "internal"))
    assert "rollback" in only_line(caller.sh("true", "--profile=build"))
    assert caller("profile", "rollback", "build").returncode == 0 and edition(caller) in "123"
    versions = report(caller, "profile", "list")[1]["added"][0]["versions"]
    assert (versions[0]["by"], versions[0]["why"], versions[5]["damaged"]) == \
        ("tester", "a test", True)


@pytest.mark.parametrize("words, cause", [
    (["add", "build.yaml"], "--why"),
    (["add", "missing.yaml", "--why=x"], "missing.yaml"),
    (["rollback", "nobody"], "profile list"),
    (["rollback", "../records"], "profile list"),
    (["rollback", "build", "first"], "no version"),
])
def test_a_wrong_request_names_its_cause(caller, words, cause):
    result = caller("profile", *words)
    assert result.returncode == 2 and cause in only_line(result)


@pytest.mark.slow
def test_a_starter_is_added_under_its_files_name_shown_and_removed(caller):
    caller("profile", "init", "team.yaml")
    text = (caller.folder / "team.yaml").read_text().replace("EDIT: ", "") + \
        "  - {check: cgroup-limits, why: a test}\n"
    caller.write("team.yaml", text)
    assert caller("profile", "add", "team.yaml", "--why=a test").returncode == 0
    assert caller.sh("true", "--profile=team").returncode == 0
    assert caller("profile", "show", "team").stdout == text
    assert report(caller, "profile", "show", "team", "1")[1]["version"] == 1
    assert "no version 2" in only_line(caller("profile", "show", "team", "2"))
    status, removal = report(caller, "profile", "remove", "team", "--why=done")
    kept = caller.state / "incidents" / removal["incident"]["id"] / "removed/000001.json"
    assert status == 0 and json.loads(kept.read_text())["text"] == text
    assert caller.sh("true", "--profile=team").returncode == 125
    assert "profile-remove" in caller("log").stdout


def test_a_bundled_profile_is_shown_and_never_removed(caller):
    assert caller("profile", "show", "python").stdout == (ROOT / "profiles/python.yaml").read_text()
    for words in ["remove", "python"], ["remove", ".."], ["show", "../records"], ["show", "pyton"]:
        result = caller("profile", *words)
        assert (result.returncode, result.stdout) == (2, "") and words[1] in only_line(result)
