"""Runs the `console` blocks of a page of the manual, and compares what they print.

A line that starts with "$ " is a command, and "> " continues it. Each other line must match a line
of its output, in order, with "..." for any text.
"""
import os
import re
import subprocess

from harness import PATH, ROOT


def steps_of(page):
    steps = []
    for block in re.findall(r"^```console\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S):
        for line in block.splitlines():
            if line.startswith("$ "):
                steps.append([line[2:], []])
            elif line.startswith(">"):
                steps[-1][0] += "\n" + line[2:]
            else:
                steps[-1][1].append(line)
    return steps


def follow(cordon, page, **env):
    """Returns how many commands ran. One that shows no output must exit 0."""
    steps = steps_of(page)
    env["PATH"] = f"{os.path.dirname(cordon.program)}:{PATH}"
    for command, expected in steps:
        result = cordon.bare("bash", "-c", command, env=env, stderr=subprocess.STDOUT, timeout=300)
        lines = iter(result.stdout.splitlines())
        for wanted in expected:
            pattern = r"\s*.*\s*".join(re.escape(part.strip()) for part in wanted.split("..."))
            assert any(re.fullmatch(pattern, line.strip()) for line in lines), \
                f"$ {command}\n{result.stdout}\nlacks: {wanted}"
        assert expected or result.returncode == 0, f"$ {command}\n{result.stdout}"
    return len(steps)
