"""What the host puts into a mount or a toolchain while its job runs."""
import os

import pytest

from harness import PATH, said, wait_for
from projects import PROJECT, host
from registries import write_home
from scene import WAIT, fake_token, finish, running, unreadable
from test_late_files import SHOWN
from test_mounts import with_own_mounts
from test_project import KEY
from test_session import session_of

MOUNT = "--mount=lib:/opt/lib"


def put(cordon, name, content=KEY):
    host(cordon, f"mkdir -p $(dirname {name}); cat > ../home/new; mv ../home/new {name}",
         input=content)


def weakened(cordon):
    return any(SHOWN in weakness for weakness in cordon.record()["runtime"]["weaknesses"])


@pytest.mark.everywhere
def test_a_running_job_loses_sight_of_it_and_the_user_is_told(cordon):
    cordon.write("lib/old/notes", "plain\n")
    with running(cordon, f"{WAIT}; cat /opt/lib/*/*", MOUNT) as process:
        put(cordon, "lib/new/notes", "plain\n")
        put(cordon, "lib/new/deploy")
        while "/opt/lib/new/deploy (private key)" not in (told := process.stderr.readline()):
            assert told
        result = finish(process)
    assert weakened(cordon) and (cordon.folder / "lib/new/deploy").read_text() == KEY
    assert "it is hidden now" in told and result.stdout == "plain\nplain\n"
    if cordon.isolation == "gvisor":
        assert "unless the job had already looked" in told and cordon.record()["left_out"] == []
    else:
        assert cordon.record()["left_out"] == ["/opt/lib/new/deploy"]


def test_a_toolchains_script_that_is_given_a_token_is_hidden_once(cordon):
    script = write_home(cordon, "bin/deploy", "#!/bin/sh\necho deployed\n")
    script.chmod(0o755)
    cordon.env["PATH"] = f"{script.parent}:{PATH}"
    with session_of(cordon, PROJECT) as session:
        assert session.sh("deploy").stdout == "deployed\n"
        script.write_text(f"#!/bin/sh\nTOKEN={fake_token()}\n")
        wait_for(lambda: said(session.sh("true")))
        result = session.sh(f"sleep 1.5; cat {script}; grep -c deploy /proc/self/mountinfo")
        assert (result.stdout, said(result)) == ("1\n", [])


@pytest.mark.parametrize("make", ["cp key new", "mkfifo new"])
def test_a_bound_folders_file_or_fifo_is_hidden_again_when_it_is_replaced(cordon, make):
    cordon.write("key", KEY)
    cordon.write("lib/below/notes")
    cordon.write("job", "for i in 1 2; do echo ready; until [ -c /opt/lib/deploy ]; do sleep .05; "
                        "done; echo hidden; read go; done")
    script = ('mkfifo go; "$0" run --timeout=20s --mount lib:/opt/lib --in job -- sh job < go | '
              f"(exec 3> go; read ready; for i in 1 2; do {make}; mv new lib/deploy; "
              "[ $i = 1 ] || { echo >&3; read ready; }; read line; echo $line; done; echo >&3)")
    result = with_own_mounts(cordon, "mount -t tmpfs tmpfs lib/below", script)
    assert result.stdout == "hidden\nhidden\n", result.stderr


@pytest.mark.parametrize("before", ["true", "mv /tmp/a /tmp/b; mkdir -p /tmp/a/lib"])
@pytest.mark.parametrize("after", ["sleep 0.3", "sleep 1.5"])
def test_a_job_that_waits_for_it_cannot_keep_the_user_from_being_told(cordon, before, after):
    cordon.write("lib/notes")
    script = f"cd /tmp/a/lib; {before}; sleep 0.3; echo ready; read go; cat deploy; {after}"
    with running(cordon, script, "--mount=lib:/tmp/a/lib") as process:
        put(cordon, "lib/deploy")
        result = finish(process)
    told, = [line for line in said(result) if "deploy (private key)" in line]
    assert weakened(cordon) and (before == "true" or "it is hidden now" not in told)


def test_what_was_hidden_at_the_start_is_included_or_is_harmless_is_no_news(cordon):
    put(cordon, "lib/old")
    flags = MOUNT, "--include-credential=wanted"
    with running(cordon, f"{WAIT}; sleep 1.5; ls /opt/lib; test -s /opt/lib/wanted", *flags) as job:
        put(cordon, "lib/wanted")
        host(cordon, "mkfifo lib/pipe")
        result = finish(job)
    assert (result.returncode, result.stdout) == (0, "pipe\nwanted\n") and not weakened(cordon)


def test_a_folder_that_the_host_renames_is_still_searched(cordon):
    cordon.write("lib/notes")
    with running(cordon, f"{WAIT}; cat /opt/lib/deploy", MOUNT) as process:
        host(cordon, "mv lib lib.old")
        put(cordon, "lib.old/deploy")
        while "it is hidden now" not in (told := process.stderr.readline()):
            assert told
        assert finish(process).stdout == ""


def test_a_search_that_fails_is_said_aloud_and_covers_nothing(cordon):
    cordon.write("lib/notes", "plain\n")
    with running(cordon, f"{WAIT}; cat /opt/lib/notes", MOUNT) as process:
        with unreadable(cordon.folder / "lib/notes"):
            while "a search for new credential files" not in (told := process.stderr.readline()):
                assert told
        assert finish(process).stdout == "plain\n"
    assert "the job may have read one" in str(cordon.record()["runtime"]["weaknesses"])


def test_a_last_search_that_runs_out_of_time_is_said_aloud(cordon):
    cordon.write("lib/notes")
    cordon.write("many/0.env", "password = none\n" * 4000)
    for number in range(1, 30000):
        os.link(cordon.folder / "many/0.env", cordon.folder / f"many/{number}.env")
    with running(cordon, f"{WAIT}; sleep 1", MOUNT) as process:
        os.rename(cordon.folder / "many", cordon.folder / "lib/many")
        assert "did not end within half a second" in finish(process).stderr


def test_a_file_stays_hidden_when_the_host_makes_its_bound_folder_anew(cordon):
    for name in "key", "lib/a/deploy":
        cordon.write(name, KEY)
    cordon.write("lib/below/notes")
    cordon.write("job", "echo ready; until [ -c /opt/lib/a/deploy ]; do sleep .05; done; echo gone")
    script = ('"$0" run --timeout=20s --mount lib:/opt/lib --in job -- sh job | '
              "(read ready; rm -r lib/a; mkdir lib/a; cp key lib/a/deploy; cat)")
    result = with_own_mounts(cordon, "mount -t tmpfs tmpfs lib/below", script)
    assert result.stdout == "gone\n" and weakened(cordon), result.stderr


@pytest.mark.parametrize("files", [0, 4000], ids=["small", "too large to search each time"])
def test_a_sessions_next_command_sees_what_the_host_changed(cordon, files):
    cordon.write("lib/many/0.env", "password = none\n" * 100)
    for number in range(1, files):
        os.link(cordon.folder / "lib/many/0.env", cordon.folder / f"lib/many/{number}.env")
    for name in "saved", "gone", "dist/app":
        cordon.write(f"lib/{name}", "old\n")
    show = "cd /opt/lib; for f in saved gone new dist/app; do cat $f || echo none; done"
    with session_of(cordon, MOUNT) as session:
        assert session.sh(show).stdout.split() == ["old", "old", "none", "old"]
        host(cordon, "rm -r lib/gone lib/dist")
        for name in "saved", "new", "dist/app":
            put(cordon, f"lib/{name}", "newer\n")
        assert session.sh(show).stdout.split() == ["newer", "none", "newer", "newer"]


def test_a_running_job_comes_to_see_a_file_that_the_host_replaced(cordon):
    cordon.write("lib/saved", "old\n")
    script = f"cat /opt/lib/saved >&2; {WAIT}; until grep newer /opt/lib/saved; do sleep .1; done"
    with running(cordon, script, MOUNT, "--timeout=20s") as process:
        put(cordon, "lib/saved", "newer\n")
        assert finish(process).stdout == "newer\n"


def test_a_session_comes_to_find_a_program_that_the_host_added_to_a_toolchain(cordon):
    script = write_home(cordon, "bin/deploy", "#!/bin/sh\necho deployed\n")
    script.chmod(0o755)
    cordon.env["PATH"] = f"{script.parent}:{PATH}"
    with session_of(cordon, PROJECT) as session:
        assert session.sh("publish").returncode == 127
        os.link(script, script.with_name("publish"))
        wait_for(lambda: session.sh("publish").stdout == "deployed\n")


def test_a_sessions_next_command_cannot_read_a_credential_that_an_earlier_one_looked_for(cordon):
    cordon.write("lib/notes")
    with session_of(cordon, MOUNT) as session:
        assert session.sh("cat /opt/lib/deploy").returncode == 1
        put(cordon, "lib/deploy")
        result = session.sh("cat /opt/lib/deploy")
        assert result.stdout == "" and "it is hidden now" in result.stderr


@pytest.mark.parametrize("mode", ["666", "600"])
def test_a_mount_of_one_file_follows_the_host_and_stays_read_only(cordon, mode):
    cordon.write("app.conf", "old\n")
    with session_of(cordon, "--mount=app.conf:/opt/app.conf") as session:
        assert session.sh("cat /opt/app.conf").stdout == "old\n"
        for text in "newer\n", "newest\n":
            host(cordon, f"cat > new; chmod {mode} new; mv new app.conf", input=text)
            result = session.sh("cat /opt/app.conf; echo mine >> /opt/app.conf")
            assert result.stdout == text and "Read-only" in result.stderr


def test_a_running_job_comes_to_see_its_one_file_replaced(cordon):
    cordon.write("app.conf", "old\n")
    script = f"{WAIT}; until grep newer /opt/app.conf; do sleep .1; done"
    with running(cordon, script, "--mount=app.conf:/opt/app.conf", "--timeout=20s") as process:
        put(cordon, "app.conf", "newer\n")
        assert finish(process).stdout == "newer\n"


@pytest.mark.parametrize("flags, text, reason", [
    ([], KEY, "is a credential file"), ([MOUNT], "newer\n", "lies in another mount")],
    ids=["credential", "over another mount's file"])
def test_a_new_file_that_the_job_may_not_have_is_told_once(cordon, flags, text, reason):
    cordon.write("conf", "old\n")
    cordon.write("lib/conf", KEY)
    with session_of(cordon, "--mount=conf:/opt/lib/conf", *flags) as session:
        put(cordon, "conf", text)
        first, second = session.sh("cat /opt/lib/conf"), session.sh("cat /opt/lib/conf")
        assert (first.stdout, second.stdout, second.stderr) == ("old\n", "old\n", "")
        assert "does not get the new conf" in first.stderr and reason in first.stderr
