"""The owner can grant a host to a running job, and learn a profile from what a job was denied."""
import contextlib
import json
import os
import pty
import shlex
import signal

import pytest
import yaml

from harness import OFFER, said, wait_for
from scene import finish, leases, only_line, running, started
from sealed import OTHER_PUBLIC, PRIVATE, PUBLIC
from servers import connections, profile, trust, web

# It prints the status of each URL that it reads.
FETCH = "echo ready; while read -r url; do curl -so /dev/null -m 20 -w '%{http_code}\\n' $url; done"


def status(job, url):
    print(url, file=job.stdin, flush=True)
    return int(job.stdout.readline())


def id_of(net):
    return json.loads(net("ps", "--json").stdout)["jobs"][0]["id"]


@contextlib.contextmanager
def fetching(net, *flags, **options):
    with started(net, "run", *flags, "--", "sh", "-c", FETCH, **options) as job:
        assert job.stdout.readline() == "ready\n", job.stderr.read()
        yield job, id_of(net)


@pytest.mark.everywhere
@pytest.mark.parametrize("flags", [[], ["--allow-host=wild.test:80"]], ids=["first", "second"])
def test_the_offered_command_opens_that_host_and_no_other(each_net, flags):
    net = each_net
    web(net, ports=(80, 443, 8000))
    other = web(net, OTHER_PUBLIC)
    with fetching(net, *flags, *trust(net)) as (job, id):
        assert status(job, "https://api.test/") == 0
        offer = next(filter(None, (OFFER.match(line) for line in job.stderr)))
        assert offer[1] == f"allow {id} api.test"
        result = net(*shlex.split(offer[1]), "--by=ann", "--why=the API")
        assert (result.returncode, result.stdout) == (0, f"Job {id} can now reach api.test.\n")
        urls = ["https://api.test/", "http://api.test/", "http://api.test:8000/",
                "http://other.test/", f"http://{PUBLIC}:8000/"]
        assert [status(job, url) for url in urls] == [200, 200, 0, 0, 0]
        assert net("allow", id[-6:], f"{PUBLIC}:8000").returncode == 0
        assert [status(job, url) for url in urls] == [200, 200, 0, 0, 200]
        again = json.loads(net("allow", "--json", id, "API.test:443").stdout)
        assert (again["verdict"], again["already_granted"]) == ("pass", True)
        assert finish(job).returncode == 0
    assert other.connections == [] and leases(net) == []
    added = [grant for grant in net.record()["grants"] if "added_at" in grant]
    assert [grant["what"] for grant in added] == ["api.test", f"{PUBLIC}:8000"]
    assert (added[0]["added_by"], added[0]["why"]) == ("ann", "the API")
    assert ("api.test", 443, "allowed") in connections(net, "host", "port", "verdict")
    logged = [entry["details"] for entry in json.loads(net("log", "--json").stdout)["entries"]
              if entry["action"] == "allow"]
    assert logged[0] == {"job": id, "host": "api.test", "by": "ann", "why": "the API"}
    assert len(logged) == 2


@pytest.mark.everywhere
def test_a_session_is_offered_the_command_too(each_net):
    net = each_net
    web(net)
    id = net("session", "start").stdout.strip()
    fetch = "session", "exec", id, "--", "curl", "-s", "http://api.test/"
    try:
        assert f"run: cordon allow {id} api.test; next time" in only_line(net(*fetch))
        assert '{host: "api.test"' in net("profile", "learn", id).stdout
        assert net("allow", id, "api.test").returncode == 0
        assert net(*fetch).stdout == "hello\n"
    finally:
        stopped = net("session", "stop", id)
    assert stopped.returncode == 0 and "cordon allow" not in stopped.stderr


def test_the_offer_starts_a_line_of_a_raw_terminal(net):
    master, terminal = pty.openpty()
    with started(net, "run", "--", "sh", "-c", "curl -s api.test; printf half; read -r line",
                 stdin=terminal, stdout=terminal, stderr=terminal) as job, \
            open(master, "r+b", 0) as screen:
        os.close(terminal)
        shown = b""
        while not shown.endswith(b"api.test\r\n"):
            shown += screen.read(1)
        assert b"half\r\ncordon: blocked api.test; to open it now" in shown
        screen.write(b"\r")
        assert job.wait(60) == 0


def test_a_late_grant_opens_no_private_address_and_widens_nothing(net):
    inner = web(net, PRIVATE)
    web(net)
    narrow = profile(net, network=[{"host": "a.wild.test", "paths": ["/public"]}])
    with fetching(net, *narrow) as (job, id):
        for host, complaint in [(f"{PRIVATE}:80", "only a public host"), ("localhost:80", "only a"),
                                ("*.co.uk", "co.uk"), ("a.wild.test", "narrower grant")]:
            result = net("allow", id, host)
            assert result.returncode == 1 and complaint in only_line(result)
        assert net("allow", id, "http://api.test/").returncode == 2
        for host in "inner.test", "*.wild.test":
            assert net("allow", id, host).returncode == 0
        assert [status(job, f"http://{host}/") for host in (
            "a.wild.test", "b.a.wild.test")] == [403, 200]
        assert status(job, "http://inner.test/") != 200
        finish(job)
    assert inner.connections == []
    assert "is running" in only_line(net("allow", id, "api.test"))


@pytest.mark.parametrize("whose", ["job", "caller"])
def test_a_late_grant_stays_within_the_host_policy(net, whose):
    web(net)
    path = net.write("p.yaml", "version: 1\nnetwork: {hosts: [wild.test]}")
    policy = {"CORDON_POLICY": str(path)}
    jobs, callers = (policy, {}) if whose == "job" else ({}, policy)
    with fetching(net, env=jobs) as (job, id):
        refused = net("allow", id, "api.test", env=callers)
        assert refused.returncode == 1 and "host policy" in only_line(refused)
        assert net("allow", id, "wild.test", env=callers).returncode == 0
        assert [status(job, f"http://{host}/") for host in ("api.test", "wild.test")] == [0, 200]


def test_a_pause_cuts_a_late_grant_and_refuses_the_next(net):
    web(net)
    with fetching(net) as (job, id):
        net("allow", id, "api.test")
        assert status(job, "http://api.test/") == 200
        assert net("pause").returncode == 0
        assert net("allow", id, "wild.test").returncode == 1
        assert [status(job, f"http://{host}/") for host in ("api.test", "wild.test")] == [0, 0]


def test_grants_at_once_all_arrive_and_outlast_a_killed_supervisor(net):
    hosts = [f"host{number}.test" for number in range(4)]
    with running(net):
        id = id_of(net)
        for process in [net.start("allow", id, host) for host in hosts]:
            assert finish(process).returncode == 0
    assert sorted(grant["what"] for grant in net.record()["grants"]) == hosts


def test_a_request_ends_with_its_asker(net):
    web(net)
    with fetching(net) as (job, id):
        job.send_signal(signal.SIGSTOP)
        with net.start("allow", id, "api.test") as asker:
            wait_for(lambda: len(leases(net)) == 2)
            asker.kill()
        job.send_signal(signal.SIGCONT)
        assert net("allow", id, "wild.test").returncode == 0
        assert [status(job, f"http://{host}/") for host in ("api.test", "wild.test")] == [0, 200]


def test_a_grant_that_cannot_be_logged_is_not_made(net):
    web(net)
    with fetching(net) as (job, id):
        (net.state / "log").write_text("")
        assert "granted nothing" in only_line(net("allow", id, "api.test"))
        assert status(job, "http://api.test/") == 0
        finish(job)
    assert net.record()["grants"] == []


def test_without_nftables_a_port_that_the_job_holds_is_refused(net):
    web(net)
    script = ("python3 -c 'import os, socket; s = socket.create_server((\"\", 443)); "
              "os.system(os.environ[\"FETCH\"])'")
    with started(net, "run", "-e", f"FETCH={FETCH}", "--", "sh", "-c", script,
                 env={"CORDON_REDIRECT": "none"}) as job:
        assert job.stdout.readline() == "ready\n"
        id = id_of(net)
        assert "cannot listen on port 443" in only_line(net("allow", id, "api.test"))
        assert status(job, "http://api.test/") == 0
        assert net("allow", id, "api.test:80").returncode == 0
        assert status(job, "http://api.test/") == 200


def test_a_job_cannot_grant_itself_a_host(each_net):
    net = each_net
    site = web(net)
    script = (f"echo ready; read -r id; CORDON_STATE={net.state} {net.program} allow $id api.test; "
              f"{net.program} allow $id api.test; echo $?; curl -s http://api.test/")
    with running(net, script, "--mount", os.path.dirname(net.program)) as job:
        print(id_of(net), file=job.stdin, flush=True)
        result = finish(job)
    assert result.stdout == "1\n" and "is running" in result.stderr and site.connections == []
    assert "cordon's state" in only_line(net.sh("true", "--mount", str(net.state / "running")))


def test_a_learned_profile_runs_the_job_and_grants_no_private_address(net):
    web(net, ports=(80, 8000))
    inner = web(net, PRIVATE)
    script = (f"for host in wild.test api.test api.test {PUBLIC}:8000 {PRIVATE} inner.test; "
              "do curl -sf -m 20 http://$host/; done")
    flags = "--allow-host=wild.test", "--allow-host=inner.test", "--env=A=b"
    assert net.sh(script, *flags).stdout == "hello\n"
    id = net.record()["id"]
    text = net("profile", "learn", id).stdout
    assert [entry["host"] for entry in yaml.safe_load(text)["network"]] == [
        "wild.test", "inner.test", "api.test", f"{PUBLIC}:8000"]
    told = json.loads(net("profile", "learn", "--json", id).stdout)
    assert told["profile"] == text
    assert [each["what"] for each in told["left_out"]] == [
        "env A", f"{PRIVATE}:80", "inner.test:80"]
    path = net.write("learned.yaml", text)
    assert net.sh(script, "--profile", path).stdout == "hello\n" * 4 and inner.connections == []
    assert "still the starter's text" in net("profile", "check", path).stdout


def test_the_names_in_a_record_stay_text(net):
    net.sh("true")
    record = net.record()
    names = ['a.test", private: true}', "b.test\n  - {host: evil.test}",
             "\033]0;x\a\u2028\U0001f600", "*.evil.test", "null", "localhost"]
    record["connections"] = [{"host": name, "port": 80, "verdict": "blocked",
                              "reason": "not granted"} for name in names]
    (net.state / f"records/{record['id']}.json").write_text(json.dumps(record))
    text = net("profile", "learn", record["id"]).stdout
    assert text.replace("\n", "").isprintable() and text.isascii()
    checked = json.loads(net("profile", "check", "--json", net.write("p.yaml", text)).stdout)
    assert [(grant["kind"], grant["what"]) for grant in checked["grants"]] == [("network", "null")]


def test_learning_from_no_job_is_an_error(net):
    for id in "20270105-100000-3fa9c2d17b", "../x":
        result = net("profile", "learn", id)
        assert (result.returncode, result.stdout) == (2, "")
        assert "neither runs nor has a record" in said(result)[0]
