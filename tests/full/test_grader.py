import collections
import csv
import shutil

from harness import ROOT


def test_the_grader_scores_a_thousand_submissions(caller):
    shutil.copytree(ROOT / "examples/grader", caller.folder, dirs_exist_ok=True)
    assert caller.bare("python3", "submissions.py", "class", "1000").returncode == 0
    ran = caller.bare("python3", "grader.py", "class", "--cordon", caller.program, timeout=600)
    assert ran.returncode == 0, ran.stderr
    assert collections.Counter((row["name"].split("-")[1], row["verdict"], row["score"])
                               for row in csv.DictReader(ran.stdout.splitlines())) == {
        ("right", "right", "100"): 700, ("wrong", "wrong", "57"): 220,
        ("crashing", "crashed", "0"): 50, ("looping", "too slow", "0"): 10,
        ("hungry", "too much memory", "0"): 20}
