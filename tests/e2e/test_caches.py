"""Caches: folders that last between the jobs of one project and profile."""
import json

import pytest

from harness import said
from projects import PROJECT, granted, host, job
from scene import WAIT, files_in, finish, only_line, running
from test_registry import mirror, npm_package, use_npm  # noqa: F401

COUNT = "echo >> /opt/c/file; wc -l < /opt/c/file"
CACHE = "--cache=c:/opt/c"


def listed(cordon):
    return json.loads(cordon("cache", "list", "--json").stdout)["caches"]


@pytest.mark.everywhere
def test_a_cache_lasts_and_is_private_to_its_project_and_profile(cordon):
    host(cordon, "mkdir one two")
    if cordon.isolation == "vm":
        assert "has no caches" in only_line(cordon.sh("true", CACHE))
        return
    assert [job(cordon, COUNT, CACHE, folder="one") for _ in range(2)] == ["1\n", "2\n"]
    assert granted(cordon, "cache") == ["c:/opt/c"]
    [cache] = cordon.record()["caches"]
    assert cache["name"] == "c" and cache["bytes"] > 0
    assert job(cordon, COUNT, CACHE, folder="two") == "1\n"
    assert job(cordon, COUNT, CACHE, "--profile=build", folder="one") == "1\n"
    assert job(cordon, COUNT, "--cache=other:/opt/c", folder="one") == "1\n"
    assert job(cordon, "ls /opt/c 2> /dev/null; true", folder="one") == ""
    assert files_in(cordon.home) == files_in(cordon.folder) == []


@pytest.mark.needs("npm")
def test_a_second_npm_ci_downloads_nothing(cordon, mirror):  # noqa: F811
    use_npm(cordon, mirror)
    mirror.add_npm_package(npm_package("plain"))
    cordon.write("package.json", '{"dependencies": {"plain": "1"}}')

    def downloads(command, *flags):
        mirror.requests.clear()
        job(cordon, f"npm {command} --no-audit", "--allow-registry=npm", *flags)
        return [request.path for request in mirror.requests]

    assert downloads("install", "--cache=npm") and downloads("ci")
    assert downloads("ci", "--cache=npm") == []
    assert not list(cordon.home.glob(".npm/_cacache"))


def test_the_known_tools_are_told_where_their_caches_are(caller):
    flags = [f"--cache={name}" for name in ["npm", "pip", "cargo", "go", "uv"]]
    places = "$npm_config_cache $PIP_CACHE_DIR $CARGO_HOME $GOMODCACHE $GOCACHE $UV_CACHE_DIR"
    job(caller, f"for each in {places}; do mkdir -p $each; touch $each/mark; done", *flags)
    assert len(list(caller.state.glob("caches/**/mark"))) == 6


def test_a_cache_in_the_project_keeps_that_folder_off_the_host(cordon):
    cordon.write("target/mine")
    assert job(cordon, "ls target; touch target/built", "--cache=build:target") == ""
    assert job(cordon, "ls target", "--cache=build:target") == "built\n"
    assert files_in(cordon.folder) == ["target/mine"]


def test_a_cache_in_use_is_refused_and_cannot_be_cleared(cordon):
    with running(cordon, f"touch /opt/c/file; {WAIT}", PROJECT, CACHE) as process:
        id = json.loads(cordon("ps", "--json").stdout)["jobs"][0]["id"]
        second = cordon.sh("echo ran", PROJECT, CACHE)
        assert (second.returncode, second.stdout) == (125, "")
        assert f"in use by job {id}" in only_line(second)
        assert cordon("cache", "clear").returncode == 1 and listed(cordon)[0]["in_use"]
        assert finish(process).returncode == 0
    assert job(cordon, "ls /opt/c", CACHE) == "file\n"


def test_clear_takes_this_projects_caches_unless_told_otherwise(cordon):
    host(cordon, "mkdir one two")
    for folder in "one", "two":
        job(cordon, "mkdir -p ~/.npm/a/b; chmod 0 ~/.npm", "--cache=npm", CACHE, folder=folder)
    assert cordon("cache", "clear", "npm", cwd=cordon.folder / "one").returncode == 0
    assert sorted((each["name"], each["project"][-3:]) for each in listed(cordon)) \
        == [("c", "one"), ("c", "two"), ("npm", "two")]
    assert cordon("cache", "clear", "nothing").returncode == 1
    assert cordon("cache", "clear", "--all", cwd=cordon.home).returncode == 0
    assert not list(cordon.state.glob("caches/*"))


@pytest.mark.parametrize("rest, status", [("sleep 20", 125), ("true", None)])
def test_a_cache_past_its_cap_is_emptied_and_the_work_is_kept(cordon, rest, status):
    result = cordon.sh(f"touch work; head -c 3M /dev/zero > /opt/c/big; {rest}", PROJECT, CACHE,
                       "--cache-size=1M")
    assert any("emptied the cache c" in line for line in said(result))
    assert status in (None, result.returncode) and cordon.record()["caches"][0]["emptied"]
    cordon("apply")
    assert job(cordon, "ls /opt/c .", CACHE).split() == [".:", "work", "/opt/c:"]


@pytest.mark.parametrize("words, cause", [
    (["run", "--cache=maven", "true"], "maven:~/.cache/maven"),
    (["run", "--cache=../x:/opt/x", "true"], "name is up to"),
    (["run", "--cache=x:/usr", "true"], "would hide"),
    (["run", "--cache=x:/a", "--cache=y:/a", "true"], "already"),
    (["batch", "-", "--cache=npm", "--jobs=2"], "one job at a time"),
])
def test_a_wrong_cache_is_refused_with_its_cause(caller, words, cause):
    result = caller(*words)
    assert result.returncode == 125 and cause in only_line(result)


def test_a_profile_grants_a_cache_and_the_host_policy_can_forbid_it(caller):
    caller.write("p.yaml", "version: 1\ncaches: [{name: c, path: /opt/c, why: speed}]\n"
                           "cache_size: 5M\n")
    assert caller.sh(COUNT, "--profile=p.yaml").stdout == "1\n"
    assert caller.record()["caches"][0]["cap"] == 5 << 20
    caller.env["CORDON_POLICY"] = str(caller.write("policy.yaml", "version: 1\ncaches: false\n"))
    assert "no cache is allowed" in only_line(caller.sh("true", "--profile=p.yaml"))
