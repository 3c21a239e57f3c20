"""A flag that cordon suggests grants the file that it names, and no other."""
import os
import shlex

import pytest

from scene import files_in, only_line

PAGE = "<script>draw()</script>"


def pasted(result):
    return shlex.split(only_line(result).rsplit(" with ", 1)[1])


@pytest.mark.everywhere
def test_the_flag_for_a_credential_brings_no_namesake(cordon):
    for name in "a/.env", "a/prod/.env", "b/.env":
        cordon.write(name, "PASSWORD=hunter2\n")
    flags = ["--in", "a", "--in", "b:other"]
    first = cordon.sh("true", *flags)
    assert cordon.sh("find . -type f", *flags, *pasted(first)).stdout == "./.env\n"


@pytest.mark.parametrize("grant, place", [
    ("--in=.env", ".env"), ("--mount=.env:/opt/.env", "/opt/.env")])
def test_the_flag_for_a_credential_that_was_named_brings_no_namesake(caller, grant, place):
    for name in ".env", "app/prod/.env", "lib/.env":
        caller.write(name, f"FROM={name}\n")
    flags = [grant, "--in=app", "--mount=lib:/opt/lib"]
    flag = shlex.split(only_line(caller.sh("true", *flags)).rsplit(" add ", 1)[1])
    shown = caller.sh(f"cat {place} prod/.env /opt/lib/.env", *flags, *flag)
    assert shown.stdout == "FROM=.env\n"


@pytest.mark.parametrize("name", [
    "report.html", "!x.html", "workspace/x.html", "a*[b]\\.html", os.fsdecode(b"caf\xe9\x84.html"),
    "\\x41.html", "?" * 250 + ".html",
], ids=ascii)
def test_the_flag_for_an_output_releases_no_namesake(caller, name):
    caller.write(f"src/{name}", PAGE)
    flag = pasted(caller("release", "src", "first"))
    for other in f"sub/{name}", "x.html", "A.html", "cafe.html", "r" * 250 + ".html":
        caller.write(f"src/{other}", PAGE)
    assert caller("release", "src", "out", *flag).returncode == 1
    assert files_in(caller.folder / "out") == [name]
