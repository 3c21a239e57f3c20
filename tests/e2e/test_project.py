"""--project: a folder at its own path, worked on in place through an overlay."""
import json
import os
import socket

import pytest

from harness import said
from mcp_client import serving
from projects import PROJECT, host, job, served_by
from scene import WAIT, fake_token, files_in, finish, only_line, running, with_own_mounts
from test_session import session_of
from trees import snapshot

KEY = "-----BEGIN " + "PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n"


@pytest.mark.everywhere
def test_a_project_is_at_its_own_path_and_its_changes_come_back(cordon):
    cordon.write(".venv/bin/python", "#!/bin/sh\necho through the project\n", mode=0o755)
    cordon.write(".venv/bin/tool", f"#!{cordon.folder}/.venv/bin/python\n", mode=0o755)
    cordon.write("old.txt")
    script = "pwd; echo $PWD; .venv/bin/tool; rm old.txt; cp /bin/true made; ln -s made link"
    assert cordon.sh(".venv/bin/tool", "--in=.").returncode != 0
    assert job(cordon, script) == 2 * f"{cordon.folder}\n" + "through the project\n"
    assert files_in(cordon.folder) == [".venv/bin/python", ".venv/bin/tool", "link", "made"]
    assert cordon.record()["cleanup"]["verdict"] == "pass"
    assert cordon.record()["limits"]["timeout"]["value"] == 3600
    assert not list(cordon.state.glob("scratch/*"))
    assert cordon("undo").returncode == 0
    assert files_in(cordon.folder) == [".venv/bin/python", ".venv/bin/tool", "old.txt"]


def test_the_host_sees_nothing_until_the_job_has_ended(cordon):
    cordon.write("file", "old\n")
    with running(cordon, f"echo new > file; touch other; {WAIT}", PROJECT) as process:
        assert (files_in(cordon.folder), host(cordon, "cat file")) == (["file"], "old\n")
        assert finish(process).returncode == 0
    assert host(cordon, "cat file other") == "new\n"
    assert served_by(cordon, cordon.folder) == "overlay"


@pytest.mark.everywhere
def test_under_review_a_harmless_change_waits_with_its_findings_marked(cordon):
    result = cordon.sh("echo 1 > a.txt; cp /bin/true tool", PROJECT, "--review")
    assert (result.returncode, files_in(cordon.folder)) == (123, [])
    assert "you asked to review" in only_line(result)
    assert "tool: allowed (executable" in cordon("diff").stdout
    assert cordon("apply").returncode == 0
    assert files_in(cordon.folder) == ["a.txt", "tool"]


@pytest.mark.parametrize("flags, cause", [
    (["--project=file"], "is no folder"), (["--project=missing"], "No such file"),
    (["--project=~"], "is a home folder"), (["--review"], "needs a folder"),
    ([PROJECT, "--review", "--no-quarantine"], "drop one"),
    ([PROJECT, "--scratch=tape"], "memory"),
])
def test_a_wrong_request_is_refused_with_its_cause(caller, flags, cause):
    caller.write("file")
    result = caller.sh("echo ran", *flags)
    assert (result.returncode, result.stdout) == (125, "") and cause in only_line(result)


@pytest.mark.everywhere
def test_credential_files_and_sockets_are_hidden_and_stay(cordon):
    secrets = {".env": "A=b\n", "deploy/id": KEY, "web/.npmrc": f"//x/:_authToken={fake_token()}\n"}
    for name, content in {**secrets, "deploy/notes": "harmless\n", "big.log": ""}.items():
        cordon.write(name, content)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(cordon.folder / "deploy/socket"))
    seen = job(cordon, "find . ! -type d; rm -r deploy web", "--exclude=*.log")
    assert seen == "./deploy/notes\n"
    assert sorted(cordon.record()["left_out"]) == sorted([*secrets, "deploy/socket"])
    assert files_in(cordon.folder) == sorted([*secrets, "deploy/socket", "big.log"])
    assert job(cordon, "cat .env", "--include-credential=/.env") == "A=b\n"


def test_a_credential_that_the_host_writes_meanwhile_stays_hidden(cordon):
    cordon.write("web/package.json", "{}")
    cordon.write("lib/.npmrc", "fund=false\n")
    late = [".env", "web/.env.local", "lib/.npmrc"]
    with running(cordon, f"{WAIT}; cat notes {' '.join(late)}; true", PROJECT) as process:
        for name in "notes", *late:
            cordon.write(name, f"{name}\n")
        assert finish(process).stdout == "notes\nfund=false\n"


@pytest.mark.parametrize("of_job, of_host", [
    ("echo job >> file", "echo host > file"), ("rm file", "echo host > file"),
    ("rm -r folder", "echo host > folder/inner"), ("echo job >> file", "rm file"),
    ("echo job > file", "cp -p file x; echo ABC > file; touch -r x file; rm x"),
])
def test_a_project_that_changes_under_the_job_loses_neither_side(cordon, of_job, of_host):
    cordon.write("file", "old\n")
    cordon.write("folder/inner", "old\n")
    with running(cordon, f"{of_job}; touch made; {WAIT}", PROJECT) as process:
        host(cordon, of_host)
        edited = snapshot(cordon.folder)
        result = finish(process)
    assert result.returncode == 123 and "on the host while the job had it" in only_line(result)
    assert snapshot(cordon.folder) == edited
    assert cordon("apply", "--allow-output=overwrite").returncode == 0
    assert "made" in files_in(cordon.folder)
    assert cordon("undo").returncode == 0 and snapshot(cordon.folder) == edited


@pytest.mark.parametrize("script, left", [
    ("echo job >> new", "mine:host\nnew:host\nnew:job\n"),
    ("mv new other", "mine:host\nother:host\n")])
def test_the_host_may_edit_other_files_and_a_new_one_can_be_given_up(cordon, script, left):
    cordon.write("mine", "old\n")
    with running(cordon, f"{WAIT}; {script}", PROJECT) as process:
        host(cordon, "echo host | tee mine new")
        result = finish(process)
    assert only_line(result).endswith("--allow-output overwrite:/new")
    assert cordon("apply", "--allow-output=overwrite:/new").returncode == 0
    assert host(cordon, "grep . *") == left


def test_removing_a_folder_that_the_host_made_meanwhile_waits(cordon):
    with running(cordon, f"{WAIT}; rm -r new", PROJECT) as process:
        host(cordon, "mkdir -p new/sub; touch new/a new/sub/b")
        assert finish(process).returncode == 123
    assert cordon("apply").returncode != 0 and files_in(cordon.folder) == ["new/a", "new/sub/b"]
    assert cordon("apply", "--allow-output=overwrite").returncode == 0
    assert host(cordon, "ls") == ""
    assert cordon("undo").returncode == 0 and files_in(cordon.folder) == ["new/a", "new/sub/b"]


REPLACE = "sed -i s/old/new/ file; rm -r folder; mkdir folder; echo new | tee folder/inner late"
LOOK = "cat file folder/inner late 2> /dev/null"


def test_a_sessions_next_command_sees_what_the_host_has_replaced(cordon):
    for name in "file", "folder/inner":
        cordon.write(name, "old\n")
    with session_of(cordon, PROJECT) as session:
        assert session.sh(LOOK).stdout == "old\n" * 2
        host(cordon, REPLACE)
        assert session.sh(LOOK).stdout == "new\n" * 3


def test_a_running_job_sees_it_soon(cordon):
    for name in "file", "folder/inner":
        cordon.write(name, "old\n")
    script = f"{LOOK} > /tmp/seen; {WAIT}; until {LOOK} > /tmp/seen; do sleep 0.1; done; {LOOK}"
    with running(cordon, script, PROJECT, "--timeout=30s") as process:
        host(cordon, REPLACE)
        assert finish(process).stdout == "new\n" * 3


@pytest.mark.parametrize("release", [["apply"], ["session", "get", "ID", "new", "."]])
def test_a_released_file_stays_removed_from_a_folder_in_use(cordon, release):
    with session_of(cordon, PROJECT) as session:
        session.sh("mkdir new; cd new; touch a b; exec > /dev/null 2>&1; "
                   "(until [ -e /tmp/end ]; do sleep 0.1; done; cd /; rm /tmp/end) &")
        assert cordon(*[word.replace("ID", session.id) for word in release]).returncode == 0
        session.sh("rm new/a; touch /tmp/end; while [ -e /tmp/end ]; do sleep 0.1; done")
        assert session.sh("ls new").stdout == "b\n"
        assert session("stop").returncode == 0
    assert files_in(cordon.folder) == ["new/b"]


@pytest.mark.everywhere
def test_a_fifo_is_left_out_and_a_link_may_name_the_projects_path(cordon):
    cordon.write("file", "1\n")
    result = cordon.sh('mkfifo pipe; ln -s "$PWD/file" link', PROJECT)
    assert result.returncode == 0 and "left out pipe" in result.stderr
    assert host(cordon, "ls; cat link") == "file\nlink\n1\n"


@pytest.mark.parametrize("target", ["$PWD/../secret", "$PWD-other", "$PWD/out/passwd"])
def test_such_a_link_cannot_lead_out(cordon, target):
    host(cordon, "ln -s /etc out")
    assert cordon.sh(f'ln -s "{target}" link', PROJECT).returncode == 123
    assert host(cordon, "ls") == "out\n"


@pytest.mark.everywhere
def test_a_folder_can_be_renamed_or_made_again(cordon):
    for name in "a/one", "a/deep/two", "b/three", "c/four", "d/five":
        cordon.write(name, name)
    host(cordon, "ln -s one a/link; chmod 555 a/deep")
    code = ("import os, shutil\nos.rename('a/', 'b/moved')\nshutil.rmtree('c'); os.mkdir('c')\n"
            "folder = os.open('.', 0)\nos.rename('d', 'c/d', src_dir_fd=folder, dst_dir_fd=folder)")
    result = cordon.python(code, PROJECT)
    assert (result.returncode, said(result)) == (0, []), result.stderr
    assert files_in(cordon.folder) == ["b/moved/deep/two", "b/moved/link", "b/moved/one", "b/three",
                                       "c/d/five"]
    # Where a project is copied, the job gets every folder writable.
    mode = 0o555 if cordon.isolation == "native" else 0o755
    assert (cordon.folder / "b/moved/deep").stat().st_mode & 0o777 == mode


def test_a_rename_that_has_no_room_fails_and_moves_nothing(cordon):
    cordon.write("data/big", bytes(3 << 20))
    cordon.write("data/small")
    before = snapshot(cordon.folder)
    result = cordon.python("import os; os.rename('data', 'other')", PROJECT, "--scratch=memory",
                           "--disk=1M", "--file-size=1G")
    assert "No space left" in result.stderr and snapshot(cordon.folder) == before


@pytest.mark.parametrize("flags", [[PROJECT], ["--in=.", "--out=."]])
def test_a_big_file_is_not_copied(cordon, flags):
    os.truncate(cordon.write("weights.bin"), 3 << 29)
    cordon.write("notes", "one\n", mode=0o444)
    result = cordon.sh("stat -c %s weights.bin; chmod u+w notes; echo two >> notes", *flags,
                       "--memory=64M", "--disk=16M")
    assert (result.returncode, result.stdout, said(result)) == (0, f"{3 << 29}\n", [])
    assert [output["path"] for output in cordon.record()["outputs"]] == ["notes"]


def test_files_of_another_owner_can_be_changed_or_are_left_out(cordon):
    if os.geteuid():
        pytest.skip("only root can make another user's files")
    cordon.write("shared/file", "old\n", mode=0o666)
    cordon.write("database/secret")
    host(cordon, "chmod 777 shared; chmod 700 database")
    for name in "shared", "shared/file", "database":
        os.chown(cordon.folder / name, 4321, 4321)
    result = cordon.sh("echo new >> shared/file; touch shared/other", PROJECT)
    assert result.returncode == 0 and host(cordon, "cat shared/*") == "old\nnew\n"
    assert said(result) == ([] if cordon.is_root
                            else ["cordon: left out database, which you cannot read"])


def test_a_project_with_a_mount_in_it_is_copied(cordon):
    script = """cd project; "$0" run --project . -- sh -c 'cat disk/file; echo 2 > disk/file'
        cat disk/file; truncate -s 9M big; "$0" run --project . --disk 1M -- true"""
    result = with_own_mounts(cordon, "mkdir -p project/disk; mount -t tmpfs none project/disk; "
                             "echo 1 > project/disk/file", script)
    assert result.stdout == "1\n2\n" and "so it must be copied" in only_line(result)


@pytest.mark.everywhere
def test_a_session_on_a_project_is_read_written_and_applied_while_it_lives(cordon):
    cordon.write("sub/kept", "kept\n")
    cordon.write("../given", "given\n")
    with session_of(cordon, PROJECT) as session:
        assert session.sh("pwd; mkdir new; touch new/a new/b", "--workdir=sub").stdout \
            == f"{cordon.folder}/sub\n"
        assert session("put", str(cordon.base / "given")).returncode == 0
        assert session("get", "sub/kept").returncode == 0
        assert cordon("apply").returncode == 0
        assert files_in(cordon.folder) == ["sub/kept", "sub/new/a", "sub/new/b"]
        assert session.sh("cat given; rm sub/new/a").stdout == "given\n"
        assert session("stop").returncode == 0
    assert files_in(cordon.folder) == ["sub/kept", "sub/new/b"]


def test_a_profile_mcp_and_batch_take_a_project(caller):
    caller.write("app/file", "old\n")
    caller.write("p.yaml", "version: 1\nproject: {path: app, why: the work}\n")
    with serving(caller, "--profile=p.yaml") as client:
        assert "old" in client.ok("run_code", language="python",
                                  code="print(open('file').read())").text
        sandbox = client.sandbox()
        client.ok("sandbox_exec", **sandbox, command="echo new > file")
        assert "file" in client.ok("file_list", **sandbox, path=str(caller.folder / "app")).text
        client.ok("sandbox_destroy", **sandbox)
        client.ok("sandbox_exec", **client.sandbox(), command="touch left")
    assert host(caller, "cat app/*") == "new\n"
    assert caller("apply", cwd=caller.folder / "app").returncode == 0
    result = caller("batch", "-", "--profile=p.yaml", input='{"command": ["rm", "-v", "file"]}\n')
    assert "removed" in json.loads(result.stdout)["stdout"]
    assert files_in(caller.folder / "app") == ["file", "left"]


def test_a_packages_test_key_does_not_keep_it_from_being_replaced(caller):
    for name in "node_modules/tls/test.key", "node_modules/deploy.key":
        caller.write(name, KEY)
    job(caller, "! cat node_modules/deploy.key; cat node_modules/tls/*; echo 2 | tee */tls/*")
    assert caller.record()["left_out"] == ["node_modules/deploy.key"]
    assert host(caller, "cat node_modules/tls/test.key") == "2\n"


def test_old_builds_make_room_and_their_sources_can_still_be_undone(caller):
    caller.env["CORDON_KEEP_SIZE"] = "4M"
    build = "mkdir -p target/debug; echo {0} > source; for n in $(seq 200); do " \
            "seq {0} 1000 > target/debug/$n; done"
    results = [caller.sh(build.replace("{0}", str(number)), PROJECT) for number in range(1, 6)]
    assert [result.returncode for result in results] == 5 * [0]
    assert said(results[0]) == [] and "to make room" in only_line(results[-1])
    for number in 4, 3, 2, 1:
        assert caller("undo").returncode == 0 and host(caller, "cat source") == f"{number}\n"
