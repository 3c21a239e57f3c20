"""What cordon itself prints is evidence for `cordon assess`, as it is."""
import copy
import datetime
import json

import pytest

from assessing import decide, request
from harness import make_caller


@pytest.fixture(scope="module")
def real(program):
    """A report of the control socket's checks, and the record of a job under the same plan."""
    for caller in make_caller(program, None, "native"):
        wanted = decide(caller, request(action__repairs="control socket"))["layers"][0]["checks"]
        report = json.loads(caller("verify", "--json", "--only", ",".join(wanted)).stdout)
        assert caller("run", "--", "true").returncode == 0
        record = caller.record()
    return report, record


@pytest.fixture
def report(real):
    return copy.deepcopy(real[0])


@pytest.fixture
def record(real):
    return copy.deepcopy(real[1])


def judge(caller, evidence, check, source="cordon verify", digest=None, **changes):
    """ "decision confidence rules...", as of now."""
    if digest:
        changes["target__plan_digest"] = digest
    answer = decide(caller, request(evidence=evidence, success=[{"check": check, "source": source}],
                                    **changes), at=None)
    return " ".join([answer["decision"], answer["confidence"], *answer["rules"]])


def rule(report, verdict, only=None):
    for check in report["checks"]:
        if only in (None, check["id"]):
            check.update(verdict=verdict, confidence="high")


def test_a_verify_report_supports_what_it_checked_and_no_more(caller, report):
    digest = report["plan_digest"]
    assert judge(caller, [report], "control socket", digest=digest) == "proceed high"
    assert judge(caller, [report], "docker-socket", digest=digest) == "proceed high"
    for unchecked in "egress", "runtime", "verify":
        assert judge(caller, [report], unchecked, digest=digest) == "escalate low missing"


def test_a_report_must_be_about_the_target(caller, report):
    check, other = "control socket", "sha256:" + "0" * 64
    labelled = {"report": report, "version": "v12"}
    assert judge(caller, [report], check) == "escalate low stale"
    assert judge(caller, [labelled], check) == "proceed high"
    assert judge(caller, [labelled], check, digest=other) == "escalate low stale"
    assert judge(caller, [{**report, "runner": "bwrap {}"}], check,
                 digest=report["plan_digest"]) == "escalate low stale"


def test_a_label_cannot_freshen_a_report(caller, report):
    labelled = {"report": report, "version": "v12", "time": report["started"]}
    report["started"] = "2020-01-01T00:00:00.000Z"
    assert judge(caller, [labelled], "control socket") == "escalate low stale"


def test_a_verdict_is_no_better_than_its_checks(caller, report):
    def whole():
        return judge(caller, [report], "verify", digest=report["plan_digest"])

    report["verdict"] = "pass"
    assert whole() == "escalate low missing"
    rule(report, "pass")
    assert whole() == "proceed high"
    rule(report, "waived", "pinned-image")
    assert whole() == "proceed medium"
    rule(report, "fail", "udp")
    assert whole() == "escalate low missing contradictory"
    assert judge(caller, [report], "egress", digest=report["plan_digest"],
                 action__repairs="egress") == "proceed high"
    report["checks"] = [check for check in report["checks"] if check["id"] != "udp"]
    assert whole() == "escalate low missing"


def test_a_record_shows_how_a_job_ended_and_that_it_is_gone(caller, report, record):
    def by_record(check):
        return judge(caller, [report, record], check, "cordon record", report["plan_digest"])

    assert by_record("job") == by_record("cleanup") == "proceed medium"
    record["outcome"]["exit_code"] = 1
    assert by_record("job") == "escalate low missing contradictory"
    assert by_record("cleanup") == "proceed medium"
    record["cleanup"]["checks"][0]["verdict"] = "fail"
    assert by_record("cleanup") == "escalate low missing contradictory"


def audit(caller, *flags):
    return json.loads(caller("audit", "--json", "--", "docker", "run", *flags).stdout)


def labelled_now(report):
    now = datetime.datetime.now(datetime.timezone.utc)
    return {"report": report, "version": "v12", "time": now.isoformat()}


def test_a_failed_audit_speaks_against_the_target_and_for_a_repair(caller, report):
    careless = audit(caller, "-v", "/var/run/docker.sock:/var/run/docker.sock",
                     "-e", "DB_PASSWORD=tulip7Garden", "node")
    assert judge(caller, [report, careless], "docker-socket",
                 digest=report["plan_digest"]) == "escalate low contradictory"
    for layer in "control socket", "secret boundary", "egress":
        assert judge(caller, [careless], layer, action__repairs=layer) == "escalate low stale"
        assert judge(caller, [labelled_now(careless)], layer,
                     action__repairs=layer) == "proceed medium"
    careless["verdict"] = "pass"
    assert judge(caller, [labelled_now(careless)], "audit",
                 "cordon audit") == "escalate low missing contradictory"


def test_a_passed_audit_supports_an_action_once_it_is_dated(caller):
    careful = audit(caller, *"--network none --read-only --user 1000 --cap-drop ALL".split(),
                    *"--security-opt no-new-privileges --memory 1g --cpus 1".split(),
                    "--pids-limit", "64", "node@sha256:" + "1" * 64)
    assert judge(caller, [labelled_now(careful)], "audit", "cordon audit") == "proceed medium"
    assert judge(caller, [{"report": careful, "version": "v12"}], "audit",
                 "cordon audit") == "escalate low stale"
