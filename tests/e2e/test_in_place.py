"""A job whose destination is its input: its change set is applied whole, or waits."""
import json
import os
import shlex
import signal

import pytest

from harness import said
from scene import fake_token, files_in, finish, only_line, running
from trees import snapshot

HERE = ("--in", ".", "--out", ".")
GIT = "git -c user.name=T -c user.email=t@example.com"
TABLE = "".join(f"{number},row\n" for number in range(100_000))


def command_in(line):
    """The one command that the line ends with."""
    assert line.count("cordon apply") == 1
    return shlex.split(line[line.index("cordon apply"):])[1:]


def states(cordon):
    return [each["state"] for each in json.loads(cordon("changes", "--json").stdout)["changes"]]


def git(cordon, script):
    result = cordon.bare("sh", "-ec", script)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def checkout(cordon):
    cordon.write("a.py", "print(1)\n")
    cordon.write("dead.txt", "dead\n")
    cordon.write("run.sh", "#!/bin/sh\necho one\n", mode=0o755)
    cordon.write("index.html", '<script src="app.js"></script>\n')
    git(cordon, f"git init -q; git add .; {GIT} commit -qm first")


@pytest.mark.everywhere
def test_a_commit_arrives_whole_and_is_undone_after_git_has_looked(cordon, checkout):
    first = git(cordon, "git rev-parse HEAD")
    result = cordon.sh("git mv a.py b.py && git rm -q dead.txt && echo 'echo two' >> run.sh && "
                       f"echo '<p>two' >> index.html && {GIT} commit -qam second", *HERE)
    assert (result.returncode, said(result)) == (0, [])
    index = (cordon.folder / ".git/index").read_bytes()
    assert git(cordon, "git status --porcelain; git log --format=%s") == "second\nfirst\n"
    assert (cordon.folder / ".git/index").read_bytes() != index
    assert cordon.record()["deleted"] == ["a.py", "dead.txt"]
    assert cordon.record()["changes"]["applied"] is True
    assert cordon("undo").returncode == 0
    assert git(cordon, "git status -s; git fsck --no-dangling; git rev-parse HEAD") == first


@pytest.mark.parametrize("setup", [
    "true", "git update-index --index-version 4", "touch new; git add -N new",
    f"rm -rf .git; git init -q --object-format=sha256; git add .; {GIT} commit -qm first",
], ids=["plain", "version-4", "version-3", "sha256"])
def test_gits_cache_is_no_edit_but_what_it_stages_is(cordon, checkout, setup):
    git(cordon, setup)
    script = "echo ready; cat; echo 2 >> a.py; git add a.py"
    looks = "touch -d yesterday run.sh; git status"
    for on_host, status in ("git rm -q --cached dead.txt", 123), (looks, 0):
        with running(cordon, script, *HERE) as job:
            index = (cordon.folder / ".git/index").read_bytes()
            git(cordon, on_host)
            assert (cordon.folder / ".git/index").read_bytes() != index
            assert finish(job).returncode == status


@pytest.mark.everywhere
def test_a_job_that_is_stopped_changes_nothing_until_it_is_applied(cordon):
    table = cordon.write("table.csv", TABLE)
    result = cordon.sh("printf '1\\n2\\n' > table.csv; touch new; sleep 30", *HERE,
                       f"--timeout={cordon.moment}s")
    assert (result.returncode, table.read_text()) == (124, TABLE)
    assert files_in(cordon.folder) == ["table.csv"] and states(cordon) == ["waiting"]
    assert "cordon stopped the job" in said(result)[-1]
    assert cordon(*command_in(said(result)[-1])).returncode == 0
    assert (table.read_text(), files_in(cordon.folder)) == ("1\n2\n", ["new", "table.csv"])
    assert states(cordon) == ["applied"]


@pytest.mark.parametrize("ending", ["interrupt", "kill", "signal", "disk"])
def test_every_way_of_being_cut_short_waits(cordon, ending):
    table = cordon.write("table.csv", "whole\n")
    last = {"signal": "kill -9 $$", "disk": "yes > table.csv"}.get(ending, "sleep 30")
    with running(cordon, f"trap 'exit 0' INT; echo 1 > table.csv; echo ready; {last}", *HERE,
                 "--disk=1M") as job:
        if ending == "interrupt":
            job.send_signal(signal.SIGINT)
        elif ending == "kill":
            cordon("kill", "--all")
        assert finish(job).returncode != 0
    assert (table.read_text(), states(cordon)) == ("whole\n", ["waiting"])


def test_a_job_that_fails_on_a_full_disk_below_its_limit_waits(cordon):
    table = cordon.write("table.csv", "whole\n")
    result = cordon.sh(": > table.csv; head -c 1 /dev/zero > /dev/full", *HERE)
    assert result.returncode == 1 and "a disk was full" in result.stderr
    assert (table.read_text(), states(cordon)) == ("whole\n", ["waiting"])


def test_a_job_that_fails_by_itself_is_applied(cordon):
    assert cordon.sh("echo text > log; exit 3", *HERE).returncode == 3
    assert files_in(cordon.folder) == ["log"]


@pytest.mark.parametrize("job_does, user_does", [
    pytest.param("echo job >> b", "echo user >> b", marks=pytest.mark.everywhere),
    ("rm b", "echo user >> b"), ("echo job >> b", "rm b"), ("echo job >> b", "chmod 600 b"),
])
def test_an_edit_on_the_host_keeps_all_of_it_waiting(cordon, job_does, user_does):
    for name in "ab":
        cordon.write(name, "old\n")
    with running(cordon, f"echo job >> a; {job_does}; echo ready; cat", *HERE) as job:
        cordon.bare("sh", "-c", user_does)
        users = snapshot(cordon.folder)
        result = finish(job)
    assert (result.returncode, snapshot(cordon.folder)) == (123, users)
    assert "held b (overwrite" in only_line(result)
    again = cordon("apply")
    assert (again.returncode, snapshot(cordon.folder)) == (1, users)
    assert cordon(*command_in(only_line(again))).returncode == 0
    assert (cordon.folder / "a").read_text() == "old\njob\n"
    assert cordon("undo").returncode == 0 and snapshot(cordon.folder) == users


@pytest.mark.everywhere
def test_what_the_job_never_saw_outlasts_its_rm_and_undo_brings_back_the_rest(cordon):
    for name in "src/main.py", "src/deep/x", "src/notes.log", "docs/a", ".hidden":
        cordon.write(name, name)
    cordon.write("docs/.env", "PASSWORD=hunter2\n", mode=0o600)
    with running(cordon, "rm -rf * .hidden; echo ready; cat", *HERE, "--exclude=*.log") as job:
        cordon.write("src/deep/meanwhile", "new")
        before = snapshot(cordon.folder)
        assert finish(job).returncode == 0
    assert files_in(cordon.folder) == ["docs/.env", "src/deep/meanwhile", "src/notes.log"]
    assert cordon("undo").returncode == 0 and snapshot(cordon.folder) == before


@pytest.mark.parametrize("script", ["echo theirs > d/notes", "rm -r d; echo theirs > d"])
def test_no_flag_replaces_what_the_job_never_saw(cordon, script):
    notes = cordon.write("d/notes", "mine\n")
    result = cordon.sh(f"{script}; touch other", *HERE, "--exclude=notes",
                       "--allow-output=overwrite")
    assert result.returncode == 123 and "never saw" in only_line(result)
    assert cordon(*command_in(only_line(result))).returncode == 0
    assert (notes.read_text(), files_in(cordon.folder)) == ("mine\n", ["d/notes", "other"])


def test_one_finding_holds_all_and_the_printed_command_applies_all_that_can_be(cordon):
    cordon.write("gone")
    before = snapshot(cordon.folder)
    result = cordon.sh("rm gone; cp /bin/true tool; mkfifo fifo; ln -s /etc out; ln -s tool link; "
                       "mkdir bin; cd bin; touch $(seq 9); chmod +x *", *HERE)
    assert (result.returncode, snapshot(cordon.folder)) == (123, before)
    assert cordon("apply", "--allow-output=executable").returncode == 1
    assert snapshot(cordon.folder) == before
    assert cordon(*command_in(only_line(result))).returncode == 0
    assert files_in(cordon.folder) == [*(f"bin/{n}" for n in range(1, 10)), "link", "tool"]
    assert states(cordon) == ["applied"]


def test_keep_applies_a_part_and_the_rest_goes_on_waiting(cordon):
    cordon.write("old.txt")
    cordon.sh("rm old.txt; touch new.txt; cp /bin/true tool", *HERE)
    assert cordon("apply", "--keep", "nothing").returncode == 1
    assert cordon("apply", "--keep", "*.txt").returncode == 0
    assert files_in(cordon.folder) == ["new.txt"]
    assert sorted(states(cordon)) == ["applied", "waiting"]
    assert cordon("discard").returncode == 0 and states(cordon) == ["applied"]
    assert cordon("discard").returncode == 1
    assert cordon("undo").returncode == 0 and files_in(cordon.folder) == ["old.txt"]


def test_a_copy_in_another_folder_leaves_the_set_waiting_for_its_own(cordon):
    cordon.write("project/a", "old\n")
    cordon.sh("mv a b; kill -9 $$", "--in=project", "--out=project")
    job = cordon.record()["id"]
    assert cordon("release", "--job", job, "look").returncode == 0
    assert files_in(cordon.folder) == ["look/b", "project/a"]
    assert cordon("release", "--job", job, "project").returncode == 0
    assert files_in(cordon.folder) == ["look/b", "project/b"]


def test_undo_goes_back_one_job_at_a_time_and_stops_at_a_later_edit(cordon):
    file = cordon.write("sub/file", "0\n")
    for number in 1, 2:
        assert cordon.sh(f"echo {number} > sub/file; touch {number}", *HERE).returncode == 0
    file.write_text("mine\n")
    edited = snapshot(cordon.folder)
    refused = cordon("undo")
    assert (refused.returncode, snapshot(cordon.folder)) == (1, edited)
    assert "sub/file was edited since" in only_line(refused)
    assert cordon("undo", "--force").returncode == 0 and file.read_text() == "1\n"
    assert cordon("apply").returncode == 0 and snapshot(cordon.folder) == edited
    for text in "1\n", "0\n":
        assert cordon("undo", cwd=file.parent).returncode == 0 and file.read_text() == text
    assert cordon("undo").returncode == 1 and files_in(cordon.folder) == ["sub/file"]


def test_undo_does_not_reach_past_a_set_that_waits(cordon):
    cordon.sh("touch first", *HERE)
    first = cordon.record()["id"]
    cordon.sh("touch second; kill -9 $$", *HERE)
    assert cordon("undo").returncode == 1 and files_in(cordon.folder) == ["first"]
    assert cordon("undo", cwd=cordon.home).returncode == 1
    assert cordon("undo", first[-6:], cwd=cordon.home).returncode == 0
    assert files_in(cordon.folder) == []


def test_an_edit_keeps_its_owner_its_attributes_and_the_files_other_name(cordon):
    file = cordon.write("project/file", "old\n")
    os.setxattr(file, "user.label", b"kept")
    os.link(file, cordon.folder / "elsewhere")
    if cordon.is_root:
        os.chown(file, 4321, 4321)
    owner = file.stat().st_uid
    assert cordon.sh("echo new > file", "--in=project", "--out=project").returncode == 0
    assert (file.stat().st_uid, os.getxattr(file, "user.label")) == (owner, b"kept")
    assert (cordon.folder / "elsewhere").read_text() == "old\n"


@pytest.mark.everywhere
def test_read_only_files_and_folders_keep_their_modes(cordon):
    cordon.write("object", "text", mode=0o444)
    before = snapshot(cordon.folder)
    script = "mv object moved; mkdir made; touch made/file; chmod 555 made"
    assert cordon.sh(script, *HERE).returncode == 0
    assert {path: state[0] for path, state in snapshot(cordon.folder).items()} == {
        "moved": "0o100444", "made": "0o40555", "made/file": "0o100644"}
    assert cordon("undo").returncode == 0 and snapshot(cordon.folder) == before


def test_another_input_is_neither_copied_nor_removed_in_the_folder(cordon):
    cordon.write("project/data/mine", "mine")
    cordon.write("data/table", "rows")
    script = "cp data/table result; rm data/table"
    assert cordon.sh(script, "--in=project", "--in=data:data", "--out=project").returncode == 0
    assert files_in(cordon.folder) == ["data/table", "project/data/mine", "project/result"]


def test_a_job_cannot_write_into_a_state_folder_in_its_destination(cordon):
    result = cordon.sh("mkdir -p state/undo; touch state/undo/forged", *HERE,
                       env={"CORDON_STATE": str(cordon.folder / "state")})
    assert result.returncode in (123, 125) and "state folder" in result.stderr
    assert not (cordon.folder / "state/undo/forged").exists()


def test_no_quarantine_destroys_what_cannot_be_applied(cordon):
    result = cordon.sh("cat > report", *HERE, "--no-quarantine", input=fake_token())
    assert result.returncode == 123 and "the changes are gone" in only_line(result)
    assert states(cordon) == [] and cordon.record()["changes"]["waiting"] is None


@pytest.mark.everywhere
def test_a_session_can_deliver_in_place_again_and_again(cordon):
    cordon.write("a", "0\n")
    session = cordon("session", "start", "--in=.").stdout.strip()
    try:
        for script, fetch, files in [
            ("echo 1 > a; touch b", ["get", session, "."], ["a", "b"]),
            ("echo 2 > a", ["get", session, "a"], ["a", "b"]),
            ("echo 3 >> a; mv b c", ["stop", session, "--out=."], ["a", "c"]),
        ]:
            assert cordon("session", "exec", session, "--", "sh", "-c", script).returncode == 0
            result = cordon("session", *fetch)
            assert (result.returncode, files_in(cordon.folder)) == (0, files), result.stderr
    finally:
        cordon("kill", "--all")
    for text in "2\n3\n", "2\n", "1\n":
        assert (cordon.folder / "a").read_text() == text
        assert cordon("undo").returncode == 0
    assert (files_in(cordon.folder), (cordon.folder / "a").read_text()) == (["a"], "0\n")


def test_undo_gives_a_deleted_file_its_extended_attributes_back(caller):
    attributes = {"user.note": b"a\0 b\n", "user.empty": b""}
    path = caller.write("labelled", "text", mode=0o644)
    for name, value in attributes.items():
        os.setxattr(path, name, value)
    assert caller.sh("rm labelled", *HERE).returncode == 0 and not path.exists()
    assert caller("undo").returncode == 0
    assert {name: os.getxattr(path, name) for name in attributes} == attributes


def test_undo_gives_a_deleted_folder_its_extended_attributes_back(caller):
    folder = caller.write("project/sub/file").parent
    os.setxattr(folder, "user.note", b"kept")
    assert caller.sh("rm -r sub", "--in=project", "--out=project").returncode == 0
    assert not folder.exists() and caller("undo").returncode == 0
    assert os.getxattr(folder, "user.note") == b"kept"
