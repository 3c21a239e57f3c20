"""The gate judges what a job added to a file, not what the user's own file had."""
import base64
import io
import pathlib
import zipfile

import pytest

from scene import fake_token

TOKEN, OTHER = fake_token(), fake_token()[:-4] + "Zq81"
ELF = pathlib.Path("/bin/true").read_bytes()


def packed(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.html", content)
    return out.getvalue()


FILES = {
    "run.sh": ("#!/bin/sh\n", 0o755), "plain.sh": ("#!/bin/sh\n", 0o644), "tool": (ELF, 0o755),
    "library": (ELF + b"\0", 0o644), "scripted.html": ("<script src=a.js></script>\n", 0o644),
    "remote.html": ("<img src=https://example.com/a.png>\n", 0o644),
    "notes.txt": ("<p>text</p><script>x()</script>\n", 0o644), ".envrc": ("use nix\n", 0o644),
    "page.md": ("<script>x()</script>\n", 0o644), "fixture.py": (f"KEY = '{TOKEN}'\n", 0o644),
    "lib/package.json": ('{"scripts": {"postinstall": "make"}}', 0o644),
    "site.zip": (packed(a="<script>x()</script>"), 0o644),
    "sums.csv": ("a,=A1+1\nb,=A2+1\n", 0o644),
    "letter.rtf": ("{\\rtf1 {\\template a.dot} END}\n", 0o644),
    "plot.svg": ('<svg xmlns="http://www.w3.org/2000/svg">'
                 '<image href="https://example.com/a.png"/>END</svg>\n', 0o644),
    "book.ipynb": ('{"nbformat": 4, "cells": [{"cell_type": "markdown", '
                   '"source": "[a](javascript:x()) END"}]}', 0o644),
}
NEW = {"same.zip": packed(a="<script>y()</script>"),
       "more.zip": packed(a="<script>x()</script>", b="<script>x()</script>")}
CASES = {
    "echo 'echo more' >> run.sh": set(),
    "mv run.sh start.sh": set(),
    "mkdir bin; mv run.sh bin; echo true >> bin/run.sh": set(),
    "mv tool renamed": set(),
    "echo '<p onclick=x()>more' >> scripted.html": set(),
    "sed -i '1i <p>first' remote.html": set(),
    "sed -i '1i # moved down' fixture.py": set(),
    "mv fixture.py moved.py": set(),
    "touch .envrc tool": set(),
    "cp /new/same.zip site.zip": set(),
    "sed -i '1i c,=A2+1' sums.csv": set(),
    "echo '<img src=https://example.com/b.png>' >> remote.html": set(),
    "echo 'c,=WEBSERVICE(A1)' >> sums.csv": {"active"},
    "echo '<img src=https://example.com@evil.example/a.png>' >> remote.html": {"active"},
    "sed -i 's,END,<image href=\"//evil.example/a\"/>,' plot.svg": {"active"},
    "chmod +x plain.sh": {"executable"},
    "chmod +x library": {"executable"},
    "cp run.sh second.sh": {"executable"},
    "cat /bin/true > run.sh": {"executable"},
    "echo >> tool": {"executable"},
    "echo '<script>x()</script>' >> remote.html": {"active"},
    "sed -i s/END/more/ letter.rtf plot.svg book.ipynb": set(),
    r"sed -i 's/END/{\\object }/' letter.rtf": {"active"},
    "sed -i 's,END,<script>x()</script>,' plot.svg": {"active"},
    "sed -i 's,END,<script>x()</script>,' book.ipynb": {"active"},
    "mv page.md page.html": {"active"},
    "cp /new/more.zip site.zip": {"active"},
    f"echo {OTHER} >> fixture.py": {"secret"},
    f"echo {base64.b64encode(OTHER.encode()).decode()} >> fixture.py": {"secret"},
    "cp fixture.py copy.py": {"secret"},
    "echo x >> .envrc": {"autorun"},
    "chmod +x .envrc": {"autorun", "executable"},
    "mkdir sub; mv .envrc sub": {"autorun"},
    "mv lib/package.json .": {"autorun"},
}


def findings(cordon, script, destination):
    result = cordon.sh(script, "--in=project", "--mount=new:/new", f"--out={destination}")
    found = {finding["kind"] for output in cordon.record()["outputs"]
             for finding in output["findings"]}
    assert cordon.record()["outputs"] and result.returncode == (123 if found else 0), result.stderr
    return found


@pytest.fixture
def project(caller):
    for name, (content, mode) in FILES.items():
        caller.write(f"project/{name}", content, mode)
    for name, content in NEW.items():
        caller.write(f"new/{name}", content)


@pytest.mark.parametrize("script", CASES, ids=lambda script: script.replace(OTHER, "KEY")[:40])
def test_only_what_was_added_is_a_finding(caller, project, script):
    assert findings(caller, script, "elsewhere") == CASES[script]
    assert findings(caller, script, "project") == CASES[script]


def test_a_set_that_waited_is_judged_the_same(caller, project):
    script = "echo true >> run.sh; echo '<p>' >> scripted.html; echo >> fixture.py; kill -9 $$"
    caller.sh(script, "--in=project", "--out=project")
    assert caller("apply").returncode == 0
    assert (caller.folder / "project/run.sh").read_text().endswith("true\n")
