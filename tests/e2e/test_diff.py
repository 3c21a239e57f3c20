"""`cordon diff` shows a stranger's bytes harmlessly, and the commands' JSON fits its schema."""
import base64
import json

import jsonschema
import pytest

from harness import ROOT
from scene import at_terminal, fake_token

HERE = ("--in", ".", "--out", ".")
TOKEN = fake_token()


@pytest.mark.parametrize("flags", [[], ["--stat"], ["--json"]], ids=str)
def test_no_control_and_no_credential_is_shown(caller, flags):
    caller.write("notes", "first\n")
    caller.python(f"""
open("notes", "a").write("\\x1b]52;c;eA==\\x07 \\u202e \\x9b2J hidden\\rshown\\n")
open("key.txt", "w").write("token = {TOKEN}\\nnext line\\n")
open("coded.txt", "w").write("{base64.b64encode(TOKEN.encode()).decode()}")
open("wide.txt", "w", encoding="utf-16").write("{TOKEN}")
open("blob", "w").write("\\0{TOKEN}")
open("{TOKEN}.log", "w"), open("name\\x1b[2J", "w")
""", *HERE)
    for text in caller("diff", *flags).stdout, at_terminal(caller, "diff", *flags)[1]:
        assert text.replace("\n", "").isprintable() and "key.txt" in text
        assert TOKEN[4:14] not in text
        assert base64.b64encode(TOKEN.encode())[8:24].decode() not in text
        assert text.count("GIT binary patch") <= 1
        if not flags:
            assert "hidden\\x0dshown" in text and "+next line" in text
            assert "# key.txt: HELD (secret: " in text


def test_a_terminal_is_told_what_became_of_a_jobs_files(caller):
    for flags, word in ([], "discarded file"), (HERE, "cordon undo"):
        status, shown = at_terminal(caller, "run", *flags, "--", "touch", "file")
        assert status == 0 and word in shown


def test_a_hook_is_shown_though_git_would_not_apply_it(caller):
    caller.bare("git", "init", "-q")
    caller.sh("echo 'curl evil' > .git/hooks/pre-commit; echo text > file", *HERE)
    patch = caller("diff").stdout
    assert "# +curl evil" in patch and "HELD (autorun" in patch
    assert caller.bare("git", "apply", input=patch).returncode == 0
    assert not (caller.folder / ".git/hooks/pre-commit").exists()


def test_each_command_prints_json_of_its_schema(caller):
    schema = json.loads((ROOT / "schemas/changes.schema.json").read_text())
    caller.write("old", "1\n2\n")
    caller.write("edited", "1\n2\n")
    caller.sh("mv old new; sed -i s/2/3/ edited; cp /bin/true tool", *HERE)
    printed = [json.loads(caller(*words, "--json").stdout) for words in (
        ["changes"], ["diff"], ["apply", "--allow-output=executable"], ["undo"], ["discard"])]
    for each in printed:
        jsonschema.validate(each, schema)
    listed, = printed[0]["changes"]
    assert [listed[key] for key in ("created", "changed", "deleted", "held")] == [2, 1, 1, 1]
    assert [(file["path"], file["change"], file["added"]) for file in printed[1]["files"]] == [
        ("edited", "changed", 1), ("new", "renamed", 0), ("tool", "created", 0)]
    actions = [each["action"] for each in json.loads(caller("log", "--json").stdout)["entries"]]
    assert actions == ["job", "apply", "undo", "discard"]


@pytest.mark.parametrize("command", ["diff", "apply", "undo", "discard"])
@pytest.mark.parametrize("operands", [[], ["20270105-100000-3fa9c2d17b"], ["../x"]], ids=str)
def test_a_set_that_is_not_there_gets_one_line(caller, command, operands):
    result = caller(command, *operands)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert "cordon changes" in result.stderr
