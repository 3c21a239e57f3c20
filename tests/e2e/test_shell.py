"""cordon shell: a project, the caller's shell, and a review at the end."""
import json

import pytest

from scene import files_in
from servers import web
from test_terminals import DETACH, screen  # noqa: F401

QUESTION = b"or [N]ot now:"


@pytest.fixture
def shell(cordon, screen):  # noqa: F811
    cordon.env["SHELL"] = "/bin/bash"
    screen.start(cordon, cordon.program, "shell")
    screen.expect(b"this shell is in a sandbox")
    screen.type(b"echo $BASH $PWD > made; echo $((6 * 7))\n")
    screen.expect(b"42")
    yield screen
    cordon("kill", "--all")


def test_the_changes_are_shown_and_applied_on_yes(cordon, shell):
    shell.type(b"exit\n")
    assert b"made" in shell.expect(QUESTION) and files_in(cordon.folder) == []
    shell.type(b"d\n")
    assert b"+/bin/bash" in shell.expect(QUESTION)
    shell.type(b"y\n")
    assert shell.wait() == 0
    assert (cordon.folder / "made").read_text() == f"/bin/bash {cordon.folder}\n"
    assert cordon.record()["limits"]["timeout"]["value"] == 7 * 24 * 3600


def test_with_no_answer_the_changes_wait(cordon, shell):
    shell.type(b"exit\n")
    shell.expect(QUESTION)
    shell.type(b"\n")
    assert (shell.wait(), files_in(cordon.folder)) == (123, [])
    assert cordon("apply").returncode == 0 and files_in(cordon.folder) == ["made"]


def test_a_shell_that_is_left_goes_on_and_is_still_reviewed(cordon, shell):
    shell.type(DETACH)
    assert shell.wait() == 0
    id = json.loads(cordon("ps", "--json").stdout)["jobs"][0]["id"]
    assert id.encode() in shell.read() and "+/bin/bash" in cordon("diff").stdout
    assert (cordon("session", "stop", id).returncode, files_in(cordon.folder)) == (123, [])
    assert cordon("apply").returncode == 0 and files_in(cordon.folder) == ["made"]


def test_without_a_terminal_it_reads_commands_and_asks_nothing(cordon):
    cordon.write("app/old")
    result = cordon("shell", "app", input="ls; touch new\n")
    assert (result.returncode, result.stdout) == (123, "old\n")
    assert cordon("shell", "app", input="exit 3\n").returncode == 3
    assert cordon("apply").returncode == 0 and files_in(cordon.folder) == ["app/new", "app/old"]


def test_a_blocked_host_is_named_while_the_shell_runs_and_can_be_granted(net, screen):  # noqa: F811
    site = web(net)
    fetch = b"curl -s -o /dev/null -w '[%{http_code}]' http://api.test/\n"
    screen.start(net, *net.enter, net.program, "shell")
    screen.expect(b"this shell is in a sandbox")
    screen.type(fetch)
    screen.expect(b"to open it now, run: cordon ")
    assert not site.requests and net(*screen.expect(b"\r\n").decode().split()).returncode == 0
    screen.type(fetch)
    screen.expect(b"[200]")
    screen.type(b"exit\n")
    assert screen.wait() == 0
