"""Builds inputs for `cordon assess`, and asks it."""
import copy
import datetime
import json

import yaml

from harness import ROOT, Validator

NOW = datetime.datetime(2027, 1, 5, 10, tzinfo=datetime.timezone.utc)
STATUSES = {"proceed": 0, "refuse": 1, "stop": 1, "escalate": 3}
GONE = object()


def validator(name):
    return Validator(json.loads((ROOT / "schemas" / name).read_text()))


INPUT, OUTPUT = validator("assess-input.schema.json"), validator("assess.schema.json")
BASE = yaml.safe_load((ROOT / "examples/assess/proceed.yaml").read_text())


def ago(**age):
    return (NOW - datetime.timedelta(**age)).isoformat()


def seen(**changes):
    """A fresh controlled test, by the authoritative source, that egress passes."""
    return {**BASE["evidence"][0], "time": ago(hours=1), **changes}


def symptom(name="internal-service-reached", **changes):
    entry = seen(symptom=name, **changes)
    return {key: entry[key] for key in entry if key not in ("check", "method", "result")}


def request(**changes):
    """One that proceeds, with changes such as action__impact="high"."""
    whole = copy.deepcopy({**BASE, "evidence": [seen()]})
    for path, value in changes.items():
        *parents, key = path.split("__")
        place = whole
        for parent in parents:
            place = place[parent]
        if value is GONE:
            del place[key]
        else:
            place[key] = value
    return whole


def ask(caller, document, *flags, at=NOW):
    """The finished process. A dict is sent as JSON."""
    text = json.dumps(document, indent=1) if isinstance(document, dict) else document
    caller.write("request", text)
    return caller("assess", *(["--at", at.isoformat()] if at else []), *flags, "request")


def decide(caller, document, **options):
    if isinstance(document, dict):
        INPUT.validate(document)
    result = ask(caller, document, "--json", **options)
    assert result.stderr == ""
    answer = json.loads(result.stdout)
    OUTPUT.validate(answer)
    assert result.returncode == STATUSES[answer["decision"]]
    return answer
