"""What the host puts into a project while its job runs."""
import os
import time

import pytest

from harness import said, wait_for
from projects import PROJECT, host, introduce, served_by
from scene import WAIT, fake_token, files_in, finish, running, unreadable
from test_project import KEY
from test_session import session_of
from test_terminals import screen  # noqa: F401
from trees import snapshot

LIST = "find . -name .git -prune -o ! -type d -print | sort"
SHOWN = "the job may have read it"


@pytest.mark.parametrize("flags", [[PROJECT], [PROJECT, "--scratch=memory"]])
def test_a_sessions_next_command_finds_no_new_credential(cordon, flags):
    for name in "old/notes", "settings.json", "replaced":
        cordon.write(name, "plain\n")
    late = {".env.prod": "A=b\n", "old/deploy": KEY, "new/deep/id_rsa": KEY, "settings.json": KEY,
            "old/.npmrc": f"//x/:_authToken={fake_token()}\n"}
    with session_of(cordon, *flags) as session:
        session.sh(f"cat replaced {' '.join(late)}; cd old; sleep 50 > /dev/null 2>&1 &")
        for name, content in {**late, "new/deep/notes": "plain\n", "next": KEY}.items():
            cordon.write(name, content)
        host(cordon, "mv next replaced")
        before = snapshot(cordon.folder)
        result = session.sh(f"{LIST}; cat replaced {' '.join(late)} 2> /dev/null")
        assert result.stdout == "./new/deep/notes\n./old/notes\n"
        assert len(said(result)) == 6 \
            and "old/deploy (private key) appeared on the host while the job ran; it is hidden" \
            in result.stderr
        assert said(session.sh("true")) == [] and cordon("diff").stdout == ""
        assert session("stop").returncode == 0
    assert snapshot(cordon.folder) == before
    assert sorted(cordon.record()["left_out"]) == sorted([*late, "replaced"])
    assert any(SHOWN in weakness for weakness in cordon.record()["runtime"]["weaknesses"])


def test_a_running_job_loses_sight_of_it_and_the_user_is_told_at_once(cordon):
    with running(cordon, f"{WAIT}; {LIST}", PROJECT) as process:
        cordon.write("keys/deploy", KEY)
        cordon.write("keys/notes")
        wait_for(lambda: "keys/deploy (private key)" in process.stderr.readline())
        result = finish(process)
    assert (result.returncode, result.stdout) == (0, "./keys/notes\n")
    assert files_in(cordon.folder) == ["keys/deploy", "keys/notes"]


def test_a_file_that_cannot_be_read_at_first_is_judged_once_it_can(cordon):
    with session_of(cordon, PROJECT) as session:
        (cordon.home / "key").write_text(KEY)
        with unreadable(cordon.home / "key"):
            os.rename(cordon.home / "key", cordon.folder / "deploy")
            time.sleep(2.1)
            session.sh("true")
        assert session.sh(LIST).stdout == ""


@pytest.mark.parametrize("then", ["true", "touch deploy; sleep 1.5", "rm deploy; sleep 1.5"])
def test_a_job_that_waits_for_it_cannot_keep_the_user_from_being_told(cordon, then):
    script = f"echo ready; until ls | grep -q deploy; do :; done; {then}"
    with running(cordon, script, PROJECT, "--review", "--timeout=3s") as process:
        host(cordon, "cat > ../home/key; mv ../home/key deploy", input=KEY)
        result = finish(process)
    assert [line for line in said(result) if "deploy (private key)" in line and SHOWN in line]
    assert any(SHOWN in weakness for weakness in cordon.record()["runtime"]["weaknesses"])


def test_nor_does_it_help_to_close_the_folder(cordon):
    cordon.write("keys/notes")
    with session_of(cordon, PROJECT, "--review") as session:
        session.sh("chmod 300 keys")
        host(cordon, "cat > keys/deploy", input=KEY)
        result = session.sh("cat keys/deploy")
        assert result.stdout == "" and "it is hidden now" in said(result)[0]


def test_whoever_is_in_the_shell_is_told(cordon, screen):  # noqa: F811
    screen.start(cordon, cordon.program, "shell")
    screen.expect(b"this shell is in a sandbox")
    screen.type(b"echo $((6 * 7))\n")
    screen.expect(b"42")
    cordon.write("deploy", KEY)
    screen.expect(b"deploy (private key)")
    cordon("kill", "--all")


def test_among_many_files_a_new_one_is_hidden_at_once_and_a_rewritten_one_soon(caller):
    host(caller, "mkdir many; cd many; seq 2100 | xargs touch; sleep 2.1")
    with session_of(caller, PROJECT) as session:
        host(caller, "cat > many/new", input=KEY)
        assert session.sh("cat many/new").stdout == ""
        host(caller, "cat > many/7", input=KEY)
        wait_for(lambda: session.sh("test -e many/7").returncode == 1)


def test_a_large_input_is_watched_too(cordon):
    host(cordon, "truncate -s 128M big")
    with session_of(cordon, "--in=.") as session:
        cordon.write("deploy", KEY)
        assert session.sh("ls").stdout == "big\n"
    assert served_by(cordon, "/workspace") == "overlay"


def test_a_file_that_is_filled_later_or_made_again_is_hidden_then(cordon):
    with session_of(cordon, PROJECT) as session:
        cordon.write("deploy", "")
        assert session.sh("ls").stdout == "deploy\n"
        cordon.write("deploy", KEY)
        assert session.sh("ls").stdout == ""
        host(cordon, "rm deploy")
        assert session.sh("touch deploy; rm deploy").returncode == 0
        cordon.write("deploy", KEY)
        assert session.sh("ls").stdout == ""


@pytest.mark.parametrize("script, status", [
    ("rm -r old new", 0), ("mv old moved; mv new moved", 0), ("echo job > old/deploy", 123),
    ("echo job > new/deploy; rm new/deploy", 0)])
def test_the_job_cannot_remove_or_replace_it(cordon, script, status):
    cordon.write("old/notes")
    with session_of(cordon, PROJECT) as session:
        host(cordon, "mkdir new; tee old/deploy new/deploy", input=KEY)
        assert session.sh(script).returncode == 0
        assert session("stop").returncode == status
    cordon("apply", "--allow-output=overwrite")
    assert host(cordon, "cat old/deploy new/deploy") == 2 * KEY


def test_nor_does_the_work_of_a_killed_supervisor(cordon):
    with session_of(cordon, PROJECT, "--exclude=private") as session:
        for name in "new/deploy", "private/notes":
            cordon.write(name, KEY)
        session.sh("touch made")
        os.kill(session.keeper(), 9)
        wait_for(lambda: "orphaned" in cordon("ps").stdout)
    assert cordon("apply").returncode == 0
    assert files_in(cordon.folder) == ["made", "new/deploy", "private/notes"]


def test_the_jobs_own_files_and_folders_stay_as_they_are(cordon):
    cordon.write("remade/notes")
    with session_of(cordon, PROJECT, "--review") as session:
        session.sh("echo job > deploy; rm -r remade; mkdir remade own; cd own; "
                   "(until [ -e /tmp/end ]; do sleep 0.1; done; cd /; rm /tmp/end) "
                   "> /dev/null 2>&1 &")
        for name in "deploy", "remade/deploy", "own/deploy":
            cordon.write(name, KEY)
        result = session.sh("cat deploy; find own remade; rmdir remade")
        assert (result.returncode, result.stdout) == (0, "job\nown\nremade\n")
        session.sh("touch /tmp/end; while [ -e /tmp/end ]; do sleep 0.1; done")
        assert session.sh("find own").stdout == "own\n"


def test_what_is_excluded_or_lies_around_a_subfolder_is_hidden_quietly(cordon):
    introduce(cordon)
    host(cordon, "git init -q; mkdir app lib; touch app/a lib/b; git add .; git commit -qm one")
    with session_of(cordon, "--project=app", "--exclude=*.log") as session:
        host(cordon, "mkdir private; touch app/new app/new.log lib/draft lib/pulled private/plan; "
                     "git add lib/pulled")
        before = files_in(cordon.folder)
        result = session.sh(f"cd ..; {LIST}")
        assert (result.stdout.split(), said(result)) \
            == (["./app/a", "./app/new", "./lib/b", "./lib/pulled"], [])
        assert session("stop").returncode == 0
    assert files_in(cordon.folder) == before


def test_a_key_that_is_included_tracked_or_a_packages_own_is_shown(cordon):
    introduce(cordon)
    host(cordon, "git init -q; touch a; git add .; git commit -qm one")
    shown = ["./included", "./node_modules/tls/test/key.pem", "./tracked"]
    with session_of(cordon, PROJECT, "--include-credential=/included") as session:
        for name in *shown, "other":
            cordon.write(name, KEY)
        host(cordon, "git add tracked")
        assert session.sh(LIST).stdout.split() == ["./a", *shown]


def test_a_worktrees_repository_is_watched(cordon):
    introduce(cordon)
    host(cordon, "git init -q main; cd main; git commit -qm one --allow-empty; "
                 "git worktree add -q ../linked")
    with session_of(cordon, "--project=linked") as session:
        for name in "main/.git/deploy", "main/.git/info/deploy", "linked/deploy":
            cordon.write(name, KEY)
        assert session.sh("find .. -name deploy; git status -s").stdout == ""
        assert session("stop").returncode == 0


@pytest.mark.skipif(os.geteuid(), reason="only root can make another user's folder")
def test_one_that_cannot_be_hidden_is_said_aloud(cordon):
    with session_of(cordon, PROJECT) as session:
        cordon.write("theirs/deploy", KEY, mode=0o644)
        os.chown(cordon.folder / "theirs", 4321, 4321)
        result = session.sh("cat theirs/deploy")
        assert result.stdout == KEY and "it cannot be hidden" in said(result)[0]
        assert said(session.sh("true")) == []
