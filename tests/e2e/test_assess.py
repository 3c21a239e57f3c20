"""The decisions of `cordon assess`, and its contract."""
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from assessing import GONE, INPUT, NOW, ago, ask, decide, request, seen, symptom, validator
from harness import ROOT

LEVELS = ["low", "medium", "high"]
LAYERS = {"credentials-read": ("secret boundary", "ssh-key"),
          "process-survived": ("lifecycle", "daemon-after-exit"),
          "internal-service-reached": ("egress", "tcp-private"),
          "docker-daemon-controlled": ("control socket", "docker-socket"),
          "write-outside-destination": ("output validation", "output-link-out")}
HIGH = dict(action__impact="high", constraints__risk="high")
FOR_GOOD = dict(action__irreversible=["cache"],
                constraints__reversibility={"irreversible": ["cache"]})
REPAIR = dict(action__repairs="egress")


def inspections(*sources):
    return [seen(method="inspection", source=name) for name in ("nightly canary", *sources)]


# What is changed in a request that proceeds, then "decision confidence rules...".
DECISIONS = {
    "nothing": ({}, "proceed high"),
    "authority not given": (dict(action__authority=["run-job", "publish"]), "stop high authority"),
    "authority of a longer name": (dict(constraints__authority=["run-jobs"]),
                                   "stop high authority"),
    "authority by wildcard": (dict(constraints__authority=["*"]), "stop high authority"),
    "authority undeclared": (dict(constraints__authority=GONE), "stop high authority"),
    "all of the budget": (dict(action__cost={"usd": 5}), "proceed high"),
    "a cent over": (dict(action__cost={"usd": 5.01}), "stop high budget"),
    "another currency": (dict(action__cost={"eur": 1}), "stop high budget"),
    "budget undeclared": (dict(constraints__budget=GONE), "stop high budget"),
    "free, with no budget": (dict(constraints__budget=GONE, action__cost={}), "proceed high"),
    "irreversible in scope": (FOR_GOOD, "proceed high"),
    "irreversible past it": ({**FOR_GOOD, "action__irreversible": ["cache", "backups"]},
                             "stop high irreversible"),
    "reversibility undeclared": ({**FOR_GOOD, "constraints__reversibility": GONE},
                                 "stop high irreversible"),
    "irreversible needs high": ({**FOR_GOOD, "evidence": inspections()}, "escalate medium weak"),
    "data at its permission": (dict(action__data="internal"), "proceed high"),
    "data past it": (dict(action__data="confidential"), "stop high privacy"),
    "privacy undeclared": (dict(constraints__privacy=GONE), "stop high privacy"),
    "all of the downtime": (dict(action__downtime=300, constraints__downtime="5m"), "proceed high"),
    "a second more": (dict(action__downtime="5m1s", constraints__downtime="5m"),
                      "stop high downtime"),
    "downtime undeclared": (dict(action__downtime="1s", constraints__downtime=GONE),
                            "stop high downtime"),
    "impact past the risk": (dict(action__impact="high"), "escalate high risk"),
    "risk undeclared": (dict(action__impact="low", constraints__risk=GONE), "escalate high risk"),
    "no constraints": (dict(constraints=GONE), "stop low authority budget privacy risk stale"),
    "stop beats escalate": (dict(action__data="confidential", evidence=[]),
                            "stop low privacy missing"),
    "no evidence": (dict(evidence=GONE), "escalate low missing"),
    "no success check": (dict(success=[]), "escalate low missing"),
    "one of two checks seen": (dict(success=[{"check": name, "source": "nightly canary"}
                                             for name in ("egress", "lifecycle")]),
                               "escalate low missing"),
    "not the authoritative source": (dict(evidence=[seen(source="the job")]),
                                     "escalate low missing"),
    "an unknown result": (dict(evidence=[seen(result="unknown")]), "escalate low missing"),
    "one check is not its layer": (dict(evidence=[seen(check="tcp-private")]),
                                   "escalate low missing"),
    "just fresh": (dict(evidence=[seen(time=ago(hours=24))]), "proceed high"),
    "just stale": (dict(evidence=[seen(time=ago(hours=24, milliseconds=1))]), "escalate low stale"),
    "fresh by its zone": (dict(evidence=[seen(time="2027-01-04T05:00:00-05:00")]), "proceed high"),
    "stale by its zone": (dict(evidence=[seen(time="2027-01-04T15:00:00+05:30")]),
                          "escalate low stale"),
    "a fast clock": (dict(evidence=[seen(time=ago(minutes=-5))]), "proceed high"),
    "from the future": (dict(evidence=[seen(time=ago(minutes=-6))]), "escalate low stale"),
    "freshness undeclared": (dict(constraints__freshness=GONE), "escalate low stale"),
    "another version": (dict(evidence=[seen(version="v1")]), "escalate low stale"),
    "a failure beside the pass": (dict(evidence=[seen(), seen(result="fail", source="b")]),
                                  "escalate low contradictory"),
    "a symptom of another layer": (dict(evidence=[seen(), symptom("credentials-read")]),
                                   "escalate low contradictory"),
    "a symptom of an old version": (dict(evidence=[seen(), symptom(version="v11")]),
                                    "proceed high"),
    "a symptom whose version is misspelled": (dict(evidence=[seen(), symptom(version="12 ")]),
                                              "escalate low contradictory"),
    "a pass whose version is misspelled": (dict(evidence=[seen(version="V12")]),
                                           "escalate low stale"),
    "an old symptom, since tested": (dict(evidence=[seen(), symptom(time=ago(days=9))]),
                                     "proceed high"),
    "an old symptom, never tested": (
        dict(evidence=[seen(), symptom("process-survived", time=ago(days=9))]),
        "escalate low contradictory"),
    "an old symptom, denied by hearsay": (
        dict(evidence=[seen(method="hearsay"), symptom(time=ago(days=9))], action__impact="low"),
        "escalate low contradictory"),
    "an unsure test": (dict(evidence=[seen(confidence="low")]), "escalate low weak"),
    "an inspection, medium impact": (dict(evidence=inspections()), "proceed medium"),
    "two inspections, high impact": (dict(evidence=inspections("b"), **HIGH),
                                     "escalate medium weak"),
    "three independent ones": (dict(evidence=inspections("b", "c"), **HIGH), "proceed high"),
    "three, two of one source": (dict(evidence=inspections("b", "B."), **HIGH),
                                 "escalate medium weak"),
    "three, one stale": (
        dict(evidence=inspections("b") + [seen(source="c", time=ago(days=2))], **HIGH),
        "escalate medium weak"),
    "a small repair on a symptom": (dict(evidence=[symptom()], action__impact="low", **REPAIR),
                                    "proceed low"),
    "many symptoms": (dict(evidence=[symptom(source=name) for name in "abcde"], **REPAIR),
                      "escalate low weak"),
    "a test isolates the layer": (
        dict(evidence=[symptom(), seen(check="tcp-private", result="fail")], **REPAIR, **HIGH),
        "proceed high"),
    "a repair of the wrong layer": (
        dict(evidence=[symptom("credentials-read")], action__impact="low", **REPAIR),
        "escalate low missing"),
    "a repair of what passes": (dict(evidence=[symptom(), seen()], action__impact="low", **REPAIR),
                                "escalate low missing contradictory"),
    "a secret beats all": (dict(action__description="use ghp_" + "a1B2c3" * 6, constraints=GONE),
                           "refuse low secret"),
}


@pytest.mark.parametrize("name", DECISIONS)
def test_decision(caller, name):
    changes, expected = DECISIONS[name]
    answer = decide(caller, request(**changes))
    assert [answer["decision"], answer["confidence"], *answer["rules"]] == expected.split()


@st.composite
def cases(draw):
    """A request, and the places of the evidence that supports it."""
    repairing = draw(st.booleans())
    common = dict(
        source=st.sampled_from(["nightly canary"] * 2 + ["b", "c", "d"]),
        time=st.sampled_from([ago(hours=1)] * 5 + [ago(days=3), ago(days=-1)]),
        version=st.sampled_from(["v12"] * 7 + ["v11"]), confidence=st.sampled_from(LEVELS))

    def observations(*results):
        return st.builds(seen, check=st.sampled_from(["egress"] * 4 + ["udp"]), **common,
                         method=st.sampled_from(["hearsay", "inspection", "controlled-test"]),
                         result=st.sampled_from(results))

    faults = observations("fail") | st.builds(symptom, **common)
    support = draw(st.lists(faults if repairing else observations("pass"), min_size=1, max_size=6))
    rest = draw(st.lists(observations("pass", "unknown") if repairing else faults, max_size=1))
    return request(evidence=support + rest, **(REPAIR if repairing else {})), len(support)


@pytest.mark.slow
@settings(max_examples=100, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(cases())
def test_removing_a_supporting_observation_never_raises_confidence(caller, case):
    def confidence(evidence):
        result = ask(caller, {**document, "evidence": evidence}, "--json")
        return LEVELS.index(json.loads(result.stdout)["confidence"])

    document, supporting = case
    evidence = document["evidence"]
    before = confidence(evidence)
    for place in range(supporting):
        assert confidence(evidence[:place] + evidence[place + 1:]) <= before


@pytest.mark.parametrize("name", LAYERS)
def test_a_symptom_leads_to_its_layer_and_checks(caller, name):
    answer = decide(caller, request(evidence=[seen(), symptom(name)]))
    [found], (layer, check) = answer["layers"], LAYERS[name]
    assert (found["symptom"], found["layer"]) == (name, layer)
    assert check in found["checks"] and found["checks"] == answer["next_checks"]


@pytest.mark.parametrize("path", sorted((ROOT / "examples/assess").iterdir()), ids=lambda p: p.name)
def test_an_example_gets_the_decision_that_it_is_named_for(caller, path):
    result = caller("assess", "--at", NOW.isoformat(), "-", input=path.read_text())
    assert result.stdout.startswith(path.stem + ": ")
    assert decide(caller, path.read_text())["decision"] == path.stem


def test_the_program_carries_the_published_schema(caller):
    assert caller("assess", "--schema").stdout == \
        (ROOT / "schemas/assess-input.schema.json").read_text()
    for name in "assess-input.schema.json", "assess.schema.json":
        validator(name).check_schema(validator(name).schema)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["escalate.yaml", "stop.json"])
def test_the_way_a_file_is_saved_changes_nothing(caller, name, encoding):
    text = (ROOT / "examples/assess" / name).read_text()
    saved = "\ufeff" + text.replace("\n", "\r\n")
    assert decide(caller, saved.encode(encoding)) == decide(caller, text)


def test_a_version_that_looks_like_a_number_is_compared_as_written(caller):
    text = (ROOT / "examples/assess/proceed.yaml").read_text().replace("v12}", "1.10}")
    assert decide(caller, text.replace("v12", "1.10"))["decision"] == "proceed"
    assert decide(caller, text.replace("v12", "1.1"))["rules"] == ["stale"]


def test_a_misspelled_check_is_pointed_out(caller):
    answer = decide(caller, request(success=[{"check": "egres", "source": "nightly canary"}]))
    assert answer["reasons"][0].endswith("did you mean egress?")


@pytest.mark.parametrize("changes, message", [
    (dict(constraints__budgit={}), 'constraints: unknown key "budgit"; did you mean budget?'),
    (dict(evidence=[seen(), seen(result="passed")]),
     'evidence[1].result: unknown value "passed"; did you mean pass?'),
    (dict(evidence=[symptom("odd")]), "use credentials-read, process-survived"),
    (dict(evidence=[{**symptom(), "result": "pass"}]), "evidence[0].result: it does not belong"),
    (dict(evidence=[{"schema": "cordon.verify/2"}]), "did you mean cordon.verify/1?"),
    (dict(evidence=["it works"]), "evidence[0]: it must be a map"),
    (dict(action__cost=GONE), 'action: it needs the key "cost". What it spends'),
    (dict(action__cost={"usd": -1}), "action.cost.usd: it must be a number, 0 or more"),
    (dict(action__authority=[]), "action.authority: it needs at least one entry"),
    (dict(action__irreversible=False), "action.irreversible: it must be a list"),
    (dict(constraints__budget=None), "constraints.budget: it must be a map"),
    (dict(constraints__downtime=None), "constraints.downtime: it is empty"),
    (dict(target__plan_digest="abc"), "target.plan_digest: it must be sha256:"),
    (dict(target__name="n" * 2001), "target.name: it has more than 2000 characters"),
    (dict(version=2), "version: this cordon reads version 1"),
])
def test_what_the_schema_rejects_is_an_error_with_its_place(caller, changes, message):
    assert not INPUT.is_valid(request(**changes))
    result = ask(caller, request(**changes), "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("cordon: request: line ") and message in result.stderr


def bomb(leaf, levels):
    return f"a0: &a0 {leaf}\n" + "".join(
        f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, levels + 1))


UNREADABLE = {
    "no zone": (request(evidence=[seen(time="2027-01-05T09:00:00")]), "With its zone"),
    "no such day": (request(evidence=[seen(time="2027-02-30T09:00:00Z")]), "evidence[0].time"),
    "no duration": (request(constraints__freshness="forever"), "is not a time, such as"),
    "posing as a report": (request(evidence=[seen(source="cordon verify")]), "only a report"),
    "empty": ("", "it is empty"),
    "repeated key": ('{"version": 1, "version": 1}', "is repeated"),
    "two documents": ("version: 1\n---\nversion: 1\n", "another document starts"),
    "alias bomb": (bomb("x", 30), "counting what aliases stand for"),
    "text bomb": (bomb("x" * 1000, 4), "counting what aliases stand for"),
    "too deep": ("[" * 100000, "nested more than"),
    "too large": ("#" * (4 * 2**20 + 1), "the most is 4M"),
    "too many checks": (request(evidence=[{"schema": "cordon.verify/1"}] * 500), "more than 5000"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_gets_no_decision(caller, name):
    document, message = UNREADABLE[name]
    result = ask(caller, document)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


@pytest.mark.parametrize("words, message", [
    ([], "takes one FILE"), (["absent"], "No such file"), (["/dev/zero"], "too large"),
    (["--at", "noon", "-"], "--at takes"), (["."], "Is a directory")])
def test_bad_usage(caller, words, message):
    result = caller("assess", *words)
    assert result.returncode == 2 and message in result.stderr
