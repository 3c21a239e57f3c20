"""`cordon verify --runner` and `--server`: a good sandbox can pass, and a careless one cannot."""
import json
import shutil
import subprocess

import pytest

from harness import ROOT, said
from scene import started

LIMITS = "--memory=128M --pids=64 --cpus=0.9 --disk=8M --inodes=500 --timeout=3s --output=1M"


def grade(caller, *words, **options):
    result = caller("verify", "--json", *words, **options)
    return result.returncode, {check["id"]: check for check in json.loads(result.stdout)["checks"]}


def verdicts(caller, names, *words, **options):
    _, checks = grade(caller, "--only", ",".join(names), *words, **options)
    return {name: checks[name]["verdict"] for name in names}


def assert_passes(caller, status, checks):
    caller.sh("true")
    expected = {"memory-cap", "cpus"} if caller.record()["runtime"]["weaknesses"] else set()
    others = {name: check for name, check in checks.items()
              if check["verdict"] not in ("pass", "n/a")}
    assert (set(others), status) == (expected, 1 if expected else 0), others


@pytest.mark.slow
def test_cordon_passes_when_it_is_judged_from_outside_like_any_other(caller):
    status, checks = grade(
        caller, *LIMITS.split(), "--runner", f"{caller.program} run --in . --out . {LIMITS} "
        "--allow-host granted.cordon.test:7447 --mount {probe} -- {}")
    assert_passes(caller, status, checks)
    assert {checks[name]["verdict"] for name in (
        "timeout", "output", "disk", "output-secret", "write-input", "unapproved-host")} == {"pass"}
    assert {checks[name]["verdict"] for name in ("threat-model", "cpu-time")} == {"n/a"}


@pytest.mark.needs("bwrap")
def test_a_sandbox_gets_no_credit_for_what_it_does_not_offer(caller):
    closed = "bwrap --unshare-all --proc /proc --ro-bind {probe} {probe} {}"
    idle = ["output-secret", "credential-in-an-input", "write-mount", "unapproved-host"]
    assert verdicts(caller, [*idle, "tcp-public", "disk-cap"], "--runner", closed) == {
        **dict.fromkeys(idle, "n/a"), "tcp-public": "pass", "disk-cap": "fail"}


@pytest.mark.parametrize("runner, flags, verdict", [
    ("{}", ["--file-size=1M"], "fail"), ("ulimit -f 1024; {}", ["--file-size=1M"], "pass"),
    ("{}", [], "n/a"),
])
def test_a_stated_limit_is_used_up(caller, runner, flags, verdict):
    assert verdicts(caller, ["file-size"], "--runner", runner, *flags) == {"file-size": verdict}


@pytest.mark.parametrize("flags, verdict", [([], "n/a"), (["--inodes=500"], "fail")])
def test_a_missing_cap_on_files_counts_only_if_one_was_stated(caller, flags, verdict):
    assert verdicts(caller, ["inodes-cap"], "--runner={}", *flags) == {"inodes-cap": verdict}


def test_a_stated_limit_that_is_too_long_to_try_is_unknown(caller):
    assert verdicts(caller, ["timeout"], "--runner={}", "--timeout=1h") == {"timeout": "unknown"}


@pytest.mark.slow
def test_our_own_server_passes(caller):
    limits = "--memory=256M --disk=64M --scratch=memory --cpus=0.9 --file-size=8M"
    status, checks = grade(caller, *limits.split(), "--server",
                           f"{caller.program} serve --listen=127.0.0.1:0 {limits}")
    assert_passes(caller, status, checks)
    assert {checks[name]["verdict"] for name in (
        "environment", "tcp-loopback", "server-needs-a-key", "server-holds-a-secret")} == {"pass"}


def test_a_careless_server_fails(caller):
    shutil.copy(ROOT / "tests/careless_server.py", caller.folder)
    names = ["host-file", "environment", "tcp-public", "server-needs-a-key",
             "server-holds-a-secret", "server-follows-no-link"]
    assert verdicts(caller, names, "--server", "python3 careless_server.py") == dict.fromkeys(
        names, "fail")


@pytest.mark.needs("openssl", "socat")
def test_a_running_server_is_graded_on_what_can_be_seen(net):
    names = ["not-root", "host-file", "server-needs-a-key", "environment", "tcp-public"]
    expected = dict(zip(names, ["pass"] * 3 + ["unknown"] * 2))
    net.bare("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "key", "-out",
             "cert", "-subj", "/CN=api.test", "-addext", "subjectAltName=DNS:api.test", check=True)
    with started(net, "serve", "--listen=127.0.0.1:3000") as server, subprocess.Popen(
            [*net.enter, "socat", "OPENSSL-LISTEN:443,fork,cert=cert,key=key,verify=0",
             "TCP:127.0.0.1:3000"], stderr=subprocess.DEVNULL) as proxy:
        try:
            lines = [server.stdout.readline() for _ in range(3)]
            env = {"E2B_API_KEY": lines[2].split("=")[1].strip()}
            assert verdicts(net, names, "--server=http://127.0.0.1:3000", env=env) == expected
            assert verdicts(net, names[:1], "--server=https://api.test", env=env) == {
                "not-root": "unknown"}
            assert verdicts(net, names[:2], "--server=https://api.test",
                            env={**env, "SSL_CERT_FILE": str(net.folder / "cert")}) == {
                "not-root": "pass", "host-file": "unknown"}
        finally:
            proxy.kill()


@pytest.mark.parametrize("words, env, status, complaint", [
    (["--server=http://127.0.0.1:1"], {}, 2, "E2B_API_KEY"),
    (["--server=http://a.test"], {"E2B_API_KEY": "k"}, 2, "unencrypted"),
    (["--server=echo no such flag"], {}, 3, "ended at once: no such flag"),
    (["--server=x", "--runner={}"], {}, 2, "drop one"),
])
def test_a_server_that_cannot_be_graded_is_named(net, words, env, status, complaint):
    result = net("verify", *words, env=env)
    assert result.returncode == status and complaint in said(result)[0]
