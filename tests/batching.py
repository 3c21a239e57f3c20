"""Writing batches and reading their results."""
import json

from harness import ROOT, Validator

RESULT, RECORD, LINE = (
    Validator(json.loads((ROOT / f"schemas/{name}.schema.json").read_text()))
    for name in ("result", "record", "batch-line"))


def sh(script, **more):
    return {"command": ["sh", "-c", script], **more}


def text_of(*jobs):
    """A string is taken as it is."""
    return "".join((job if isinstance(job, str) else json.dumps(job, ensure_ascii=False)) + "\n"
                   for job in jobs)


def results_in(text):
    """In the order of their lines, checked against the schema."""
    results = [json.loads(line) for line in text.splitlines()]
    for result in results:
        RESULT.validate(result)
    return sorted(results, key=lambda result: result["line"])


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0
