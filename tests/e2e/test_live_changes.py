"""Reviewing and applying the changes of a session that goes on."""
import json

import pytest

from harness import ROOT, Validator
from scene import fake_token, files_in
from test_session import session_of


def answer(cordon, *words, **options):
    found = json.loads(cordon(*words, "--json", **options).stdout)
    Validator(json.loads((ROOT / "schemas/changes.schema.json").read_text())).validate(found)
    return found


def changed(cordon, *words, **options):
    return {file["path"]: file["change"]
            for file in answer(cordon, "diff", *words, **options)["files"]}


@pytest.mark.everywhere
def test_a_session_is_reviewed_applied_and_undone_while_it_lives(cordon):
    kept, gone = cordon.write("project/kept", "1\n"), cordon.write("project/gone", "bye\n")
    inside = {"cwd": kept.parent}
    with session_of(cordon, "--in", "project") as session:
        assert changed(cordon, session.id) == {}
        session.sh("echo 2 > kept; rm gone; echo new > made")
        assert "-1\n+2\n" in cordon("diff", session.id[-8:]).stdout
        assert "3 files, +2 -2" in cordon("diff", "--stat", **inside).stdout
        [listed] = answer(cordon, "changes")["changes"]
        assert [listed[key] for key in ("id", "state", "created", "changed", "deleted")] == [
            session.id, "live", 1, 1, 1]
        assert (kept.read_text(), gone.exists()) == ("1\n", True)
        assert answer(cordon, "apply", **inside)["changes"]["applied"]
        assert (kept.read_text(), files_in(kept.parent)) == ("2\n", ["kept", "made"])
        assert changed(cordon, **inside) == {} and cordon("apply", session.id).returncode == 1
        session.sh("echo 3 > kept")
        assert changed(cordon, session.id) == {"kept": "changed"}
        assert cordon("apply", session.id).returncode == 0 and kept.read_text() == "3\n"
        assert cordon("undo", **inside).returncode == 0 and kept.read_text() == "2\n"
        assert changed(cordon, session.id) == {"kept": "changed"}
        assert cordon("apply", session.id).returncode == 0 and kept.read_text() == "3\n"
        assert session("stop", "--out", "project").returncode == 0
    assert [cordon("undo", **inside).returncode for _ in range(2)] == [0, 0]
    assert (kept.read_text(), files_in(kept.parent)) == ("1\n", ["gone", "kept"])
    assert not list(cordon.state.glob("reviews/*/*"))


def test_the_gate_holds_a_live_sessions_changes_as_any_others(cordon):
    mine, token = cordon.write("mine", "1\n"), fake_token()
    with session_of(cordon, "--in", ".", "--out", ".") as session:
        session.sh("echo job > mine; cat > key; echo fine > plain", input=f"key {token}\n")
        mine.write_text("edited\n")
        shown = cordon("diff").stdout
        assert "key: HELD (secret" in shown and "mine: HELD (overwrite" in shown
        assert token not in shown
        refused = cordon("apply")
        assert refused.returncode == 1 and files_in(cordon.folder) == ["mine"]
        assert f"cordon apply {session.id} --allow-output" in refused.stderr
        assert cordon("apply", "--exclude", "key", "--exclude", "mine").returncode == 0
        assert (files_in(cordon.folder), mine.read_text()) == (["mine", "plain"], "edited\n")
        assert cordon("apply", "--keep", "mine", "--allow-output", "overwrite").returncode == 0
        assert (mine.read_text(), changed(cordon)) == ("job\n", {"key": "created"})
        assert cordon("pause").returncode == 0
        assert cordon("apply", "--allow-output", "secret").returncode != 0
        assert "key" not in files_in(cordon.folder)


def test_another_destination_shows_only_what_is_new(cordon):
    with session_of(cordon, "--out", "out") as session:
        session.sh("echo 1 > first; echo 1 > second")
        assert cordon("apply").returncode == 0
        session.sh("echo 2 > second")
        assert changed(cordon) == {"second": "changed"}
        assert cordon("apply").returncode == 0
        assert (cordon.folder / "out/second").read_text() == "2\n"
        assert cordon("apply").returncode == 1


def test_a_session_with_no_folder_is_told_how_to_name_one(cordon):
    with session_of(cordon) as session:
        result = cordon("diff", session.id)
        assert result.returncode == 2 and "cordon session get" in result.stderr
        assert answer(cordon, "changes")["changes"] == []


@pytest.mark.everywhere
def test_a_review_does_not_wake_what_the_job_has_stopped(cordon):
    with session_of(cordon, "--out", "out") as session:
        pid = session.sh("setsid sh -c 'kill -STOP $$' & echo $!; "
                         "until grep -q 'T (stopped)' /proc/$!/status; do :; done").stdout.strip()
        assert cordon("diff").returncode == 0
        assert "T (stopped)" in session.sh(f"cat /proc/{pid}/status").stdout
