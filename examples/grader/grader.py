"""Scores untrusted submissions with `cordon batch`: one sandbox for each.

    python3 submissions.py class 1000
    python3 grader.py class > scores.csv

The exercise: read whole numbers, one a line, and print the sum of the digits of each. The right
answers never enter a sandbox. An interrupted run goes on from the folder's results.jsonl.
"""
import argparse
import base64
import collections
import csv
import json
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

CASES = [0, 7, 10, 99, 12345, -46, 10 ** 20 + 1]
ANSWERS = [str(sum(int(digit) for digit in str(abs(case)))) for case in CASES]
# CPU time does not grow when the machine is busy. The timeout is for those that sleep.
LIMITS = ["--cpu-time=300ms", "--timeout=20s", "--memory=48M", "--output=64K", "--pids=16"]
VERDICTS = {"cpu_time": "too slow", "timeout": "too slow", "memory": "too much memory",
            "output": "too much output"}


def lines_for(folder: Path) -> Iterator[str]:
    for path in sorted(folder.glob("*.py")):
        yield json.dumps({
            "id": path.stem,
            "command": ["python3", "-IS", "main.py"],
            "files_base64": {"main.py": base64.b64encode(path.read_bytes()).decode()},
            "stdin": "".join(f"{case}\n" for case in CASES),
        }) + "\n"


def judge(result: dict[str, Any]) -> tuple[str, int]:
    """A submission can print or exit with anything, so limits are read from the record."""
    if "error" in result:
        return "not graded", 0
    outcome = result["record"]["outcome"]
    if outcome["status"] == "limit":
        return VERDICTS[outcome["limit"]], 0
    if outcome["exit_code"] != 0:
        return "crashed", 0
    printed = result["stdout"].split()
    if len(printed) > len(ANSWERS):
        return "wrong", 0
    score = 100 * sum(given == wanted for given, wanted in zip(printed, ANSWERS)) // len(ANSWERS)
    return "right" if score == 100 else "wrong", score


def main() -> None:
    parser = argparse.ArgumentParser(description="Score each NAME.py in a folder.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cordon", default="cordon", help="the program to run")
    options = parser.parse_args()
    jobs, results = options.folder / "jobs.jsonl", options.folder / "results.jsonl"
    with jobs.open("w") as file:
        file.writelines(lines_for(options.folder))
    status = subprocess.call([options.cordon, "batch", jobs, "--results", results, *LIMITS])
    if status not in (0, 1):
        sys.exit(status)
    with results.open() as file:
        scores = sorted((result["id"], *judge(result)) for result in map(json.loads, file))
    csv.writer(sys.stdout, lineterminator="\n").writerows([("name", "verdict", "score"), *scores])
    for verdict, count in collections.Counter(row[1] for row in scores).most_common():
        print(f"{count:5} {verdict}", file=sys.stderr)
    sys.exit(status)


if __name__ == "__main__":
    main()
