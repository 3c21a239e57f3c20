"""`cordon verify --report`."""
import html.parser
import json
import re
from xml.etree import ElementTree

import pytest

from harness import ROOT, Validator, said

FILES = ["report.html", "report.json", "report.md", "report.xml"]
HOSTILE = "<script>alert(1)</script> \"'&]]> | ![x](http://x.example)\n# up\x1b[2J\u202e\uffff"
TOKEN = "ghp_" + "Zk3vQ8mT1xWb7Lr5Yc9HdN2sJf6GpA4eUo0B"
HANDOFF = {
    "scope": HOSTILE, "exclusions": ["publishing"], "success": "a lock file",
    "decisions": [{"decision": "no network", "rejected": ["a proxy"], "decisive_test": "tcp"}],
    "approvals": [{"action": "verify", "by": "sam"}], "rollback": "restore the profile",
    "accepted_risks": ["a slow mirror"], "escalation_owner": "oncall",
}


def validate(value, name):
    def load(which):
        return json.loads((ROOT / f"schemas/{which}.schema.json").read_text())

    schema = load(name)
    if name == "handoff":
        validate(value["verify"], "verify")
        schema["properties"]["verify"] = True
    Validator(schema).validate(value)
    return value


def report(caller, *words):
    result = caller("verify", "--json", "--report", "proof", *words)
    assert sorted(path.name for path in (caller.folder / "proof").iterdir()) == FILES
    texts = {name.split(".")[1]: (caller.folder / "proof" / name).read_text() for name in FILES}
    record = validate(json.loads(texts["json"]), "handoff")
    assert record["verify"] == json.loads(result.stdout)
    return record, texts


def tags(page):
    found = set()
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, _: found.add(tag)
    parser.feed(page)
    return found


def assert_forms_agree(record, texts):
    checks = record["verify"]["checks"]
    outcomes = {"pass": [], "fail": ["failure"], "unknown": ["error"], "waived": ["skipped"],
                "n/a": ["skipped"]}
    cases = ElementTree.fromstring(texts["xml"]).iter("testcase")
    assert ({case.get("name"): [part.tag for part in case][:-1] for case in cases}
            == {check["id"]: outcomes[check["verdict"]] for check in checks})
    risks = [risk for risk in record["risks"] if risk["kind"] in outcomes]
    assert ({(risk["subject"], risk["kind"]) for risk in risks}
            == {(check["id"], check["verdict"]) for check in checks
                if check["verdict"] not in ("pass", "n/a")})
    assert all(check["id"] in texts[form] for check in checks for form in ("html", "md"))


def test_report_holds_the_handoff_and_keeps_hostile_text_inert(caller):
    profile = {"version": 1, "name": "p", "handoff": HANDOFF,
               "waive": [{"check": "pinned-image", "why": HOSTILE}]}
    caller.write("p.json", json.dumps(validate(profile, "profile")))
    record, texts = report(caller, "--profile", "p.json", "--only", "pinned-image")

    assert_forms_agree(record, texts)
    assert record["scope"]["description"] == HOSTILE
    assert record["scope"]["success"] == ["a lock file"]
    assert record["decisions"] == [{**HANDOFF["decisions"][0], "why": "unknown"}]
    assert [(action["step"], action["action"], action["verdict"], action["approval"])
            for action in record["actions"]] == [(1, "pinned-image", "waived", "sam")]
    for text in ("publishing", "a proxy", "restore the profile", "a slow mirror", "oncall",
                 "kernel bugs"):
        assert text in texts["html"] and text in texts["md"]

    for form in ("html", "md", "xml"):
        assert "alert(1)" in texts[form]
        assert not re.search("<script|[\x1b\u202e]|\n# up", texts[form])
    assert r"\| !\[x\](http\://x.example)" in texts["md"]
    assert not tags(texts["html"]) & {"script", "a", "img", "link"}
    assert "default-src 'none'" in texts["html"]
    released = caller("release", "proof", "released")
    assert released.returncode == 0, released.stderr


def test_report_of_a_runner_masks_it_and_follows_no_planted_link(caller):
    canary = caller.write("canary", "untouched")
    (caller.folder / "proof").mkdir()
    (caller.folder / "proof/report.html").symlink_to(canary)
    record, texts = report(caller, "--runner", f"env A={TOKEN} {{}}", "--only", "environment")

    assert canary.read_text() == "untouched"
    assert_forms_agree(record, texts)
    assert record["risks"][0]["kind"] == "fail"
    assert not any(TOKEN in text for text in texts.values())
    assert "masked" in texts["html"]
    assert {record["scope"]["exclusions"], record["decisions"], record["escalation_owner"],
            record["actions"][0]["approval"]} == {"unknown"}


def write_profile(caller, **keys):
    caller.write("p.json", json.dumps({"version": 1, "name": "p", **keys}))
    return "--profile=p.json", "--only=pinned-image,review-date"


def changes(record):
    return {item["subject"]: (item["kind"], item["before"], item["after"])
            for item in record["changes"]["items"] if item["subject"] != "profile"}


def test_the_report_leads_with_the_decisions_and_then_with_what_changed(caller):
    waiver = {"waive": [{"check": "pinned-image", "why": "a test"}]}
    first, _ = report(caller, *write_profile(caller, limits={"memory": "1G", "pids": 99}, **waiver))
    assert first["changes"] is None
    assert [each["kind"] for each in first["decide"]] == ["unknown", "waived", "unseen"]
    second, texts = report(caller, *write_profile(
        caller, limits={"memory": "2G", "pids": 50}, review_by="2020-01-01",
        network=[{"host": "a.test", "why": "a test"}], **waiver))
    assert second["changes"]["since"] == first["verify"]["started"]
    assert changes(second) == {
        "review-date": ("regression", "pass", "fail"), "limit memory": ("regression", "1G", "2G"),
        "network a.test": ("regression", "denied", "granted"),
        "limit pids": ("change", "99", "50")}
    assert [(each["kind"], each["subjects"]) for each in second["decide"][:2]] == [
        ("fail", ["review-date"]),
        ("regression", ["review-date", "network a.test", "limit memory"])]
    assert re.findall("## (.*)", texts["md"])[:3] == [
        "What you must decide", "What changed since the earlier report", "Scoreboard"]
    assert ElementTree.fromstring(texts["xml"])[-1].get("failures") == "3"


def test_a_safeguard_that_is_gone_is_a_regression(caller):
    report(caller, *write_profile(caller, strict=True, exclude=["data/"], outputs={
        "keep": ["*.csv"], "max_size": "1M", "max_entries": 9}))
    record, _ = report(caller, *write_profile(caller, exclude=["logs/"], outputs={
        "keep": ["*.csv", "*"], "max_size": "2M", "max_entries": 8}))
    gone, new = ("regression", "on", "off"), ("change", "off", "on")
    assert changes(record) == {
        "setting strict": gone, "exclude data/": gone, "keep *.csv": gone,
        "exclude logs/": new, "keep *.csv, *": new,
        "max_size": ("regression", "1M", "2M"), "max_entries": ("change", "9", "8")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_fails_the_run_on_a_regression_alone(caller, encoding):
    words = write_profile(caller, waive=[{"check": "pinned-image", "why": "a test"}])
    caller.write("base.json", report(caller, *words)[1]["json"].encode(encoding))
    same = caller("verify", *words, "--baseline=base.json")
    assert same.returncode == 3 and "nothing has changed" in same.stdout
    wider = caller("verify", *words, "--baseline=base.json", "--env=A=b")
    assert wider.returncode == 1 and "weaker than in base.json: env A;" in said(wider)[0]
    assert caller("verify", *words, "--report=proof", "--env=A=b").returncode == 3
    assert caller("verify", *words, "--baseline=proof").returncode == 3


def test_a_report_of_the_first_release_is_a_baseline(caller):
    words = write_profile(caller, review_by="2020-01-01")
    record, _ = report(caller, *write_profile(caller, review_by="2099-01-01"))
    for key in "decide", "changes", "isolation", "limits", "budgets", "safeguards", "pages":
        del record[key]
    caller.write("old.json", json.dumps(validate(record, "handoff")))
    write_profile(caller, review_by="2020-01-01")
    assert changes(report(caller, *words, "--baseline=old.json")[0]) == {
        "review-date": ("regression", "pass", "fail")}


@pytest.mark.parametrize("text", [None, "", "{}", '{"verify": {"checks": ['])
def test_a_bad_baseline_is_refused_before_any_check(caller, text):
    if text is not None:
        caller.write("base.json", text)
    result = caller("verify", "--baseline=base.json")
    assert (result.returncode, result.stdout) == (2, "") and "base.json" in said(result)[0]


@pytest.mark.parametrize("folder", ["file", "link/proof"])
def test_bad_report_folder_is_refused_before_any_check(caller, folder):
    caller.write("file")
    (caller.folder / "link").symlink_to(caller.home)
    result = caller("verify", "--report", folder)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--report" in said(result)[0]
    assert not list(caller.home.iterdir())


@pytest.mark.parametrize("handoff, complaint", [
    ("{scop: x}", "scope"),
    ("{decisions: [{decision: x, rejectd: y}]}", "rejected"),
    ("{decisions: [{why: x}]}", '"decision"'),
    ("{approvals: [{action: x}]}", '"by"'),
])
def test_handoff_keys_are_checked(caller, handoff, complaint):
    caller.write("p.yaml", f"version: 1\nhandoff: {handoff}\n")
    result = caller("verify", "--profile", "p.yaml")
    assert result.returncode == 2
    assert "line 2" in result.stderr and complaint in result.stderr
