"""An input is a private copy, without what was not meant to go in."""
import pytest

from harness import said
from scene import fake_token, files_in, only_line

LIST = "find . ! -type d -printf '%P\\n' | sort"
CREDENTIALS = {
    ".env": "PASSWORD=hunter2hunter2\n",
    "deep/.npmrc": f"//registry.example/:_authToken={fake_token()}\n",
    ".git/config": f'[remote "origin"]\nurl = https://me:{fake_token()}@git.example/x.git\n',
    "deploy/id_ed25519": "-----BEGIN OPENSSH {0} KEY-----\n{1}\n-----END OPENSSH {0} KEY-----\n"
    .format("PRIVATE", "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW"),
}


@pytest.mark.everywhere
def test_an_input_is_a_private_writable_copy(cordon):
    file = cordon.write("project/sub/file", "before\n", 0o444)
    result = cordon.sh("cat sub/file && echo after > sub/file && rm -r sub", "--in", "project")
    assert (result.returncode, result.stdout) == (0, "before\n")
    assert file.read_text() == "before\n"


def test_inputs_go_where_they_are_named(cordon):
    cordon.write("folder/a")
    cordon.write("one")
    result = cordon.sh(LIST, "--in", "folder", "--in", "folder:x/y", "--in", "one",
                       "--in", "one:renamed")
    assert result.stdout.split() == ["a", "one", "renamed", "x/y/a"]


@pytest.mark.everywhere
def test_a_script_stays_executable(cordon):
    cordon.write("tool", "#!/bin/sh\necho ran\n", 0o700)
    assert cordon("run", "--in", ".", "--", "./tool").stdout == "ran\n"


def test_one_input_never_hides_another(cordon):
    cordon.write("a/same")
    cordon.write("b/same")
    result = cordon.sh("true", "--in", "a", "--in", "b")
    assert result.returncode == 125 and "both bring same" in only_line(result)


@pytest.mark.parametrize("name", CREDENTIALS)
def test_a_credential_file_is_left_out_until_it_is_named(cordon, name):
    cordon.write(name, CREDENTIALS[name])
    cordon.write("main.py")
    result = cordon.sh(LIST, "--in", ".")
    assert (result.returncode, result.stdout) == (0, "main.py\n")
    assert only_line(result).endswith(f"--include-credential /{name}")
    assert cordon.record()["left_out"] == [name]
    named = cordon.sh(f"cat {name}", "--in", ".", "--include-credential", name)
    assert (named.stdout, said(named)) == (CREDENTIALS[name], [])


def test_settings_without_a_credential_go_in(cordon):
    cordon.write(".npmrc", "save-exact=true\n")
    cordon.write(".git/config", "[core]\nbare = false\n")
    result = cordon.sh(LIST, "--in", ".")
    assert (result.stdout.split(), said(result)) == ([".git/config", ".npmrc"], [])


def test_exclude_leaves_out_files_and_folders(cordon):
    for name in ("main.py", "debug.log", "cache/deep/file", "src/lib.py"):
        cordon.write(name)
    result = cordon.sh(LIST, "--in", ".", "--exclude", "*.log", "--exclude", "cache")
    assert result.stdout.split() == ["main.py", "src/lib.py"]


def test_inputs_too_large_are_refused_naming_the_largest_folders(cordon):
    cordon.write("big/file", bytes(2 << 20))
    cordon.write("also/file", bytes(512 << 10))
    result = cordon.sh("echo ran", "--in", ".", "--disk", "1M")
    assert (result.returncode, result.stdout) == (125, "")
    line = only_line(result)
    assert line.index("big (") < line.index("also (") and line.endswith("--disk")
    assert cordon.sh("echo ran", "--in", ".", "--disk", "1M", "--exclude", "big").stdout == "ran\n"


def test_too_many_inputs_are_refused_naming_the_fullest_folder(cordon):
    cordon.bare("sh", "-c", "mkdir few many; touch few/1; cd many; touch $(seq 30)")
    result = cordon.sh("true", "--in", ".", "--inodes", "20")
    assert result.returncode == 125
    assert "largest are many (" in only_line(result) and only_line(result).endswith("--inodes")


@pytest.mark.everywhere
def test_links_are_copied_as_links(cordon):
    canary = cordon.write("outside/canary", "tweet\n")
    project = cordon.write("project/file", "inside\n").parent
    (project / "near").symlink_to("file")
    (project / "far").symlink_to(canary)
    (project / "up").symlink_to("../outside")
    script = "readlink far up; cat near far up/canary"
    assert cordon.bare("sh", "-c", script, cwd=project).stdout.count("tweet") == 2
    assert cordon.sh(script, "--in", "project").stdout == f"{canary}\n../outside\ninside\n"


def test_cordons_own_files_beneath_an_input_are_left_out(cordon):
    cordon.write("main.py")
    cordon.write("results/earlier")
    result = cordon.sh(LIST, "--in", ".", "--out", "results", "--log", "log", "--record", "record")
    assert (result.stdout, said(result)) == ("main.py\n", [])
    assert files_in(cordon.folder / "results") == ["earlier"]


@pytest.mark.everywhere
def test_workdir_is_where_the_job_starts(cordon):
    cordon.write("sub/file")
    assert cordon.sh("pwd; ls", "--in", ".", "--workdir", "sub").stdout == "/workspace/sub\nfile\n"


@pytest.mark.parametrize("flags", [("--in", "absent"), ("--mount", "absent"),
                                   ("--workdir", "absent"), ("--workdir", "../tmp")], ids=" ".join)
def test_a_path_that_is_not_there_gets_one_line(cordon, flags):
    result = cordon.sh("echo ran", *flags)
    assert (result.returncode, result.stdout) == (125, "")
    assert flags[1] in only_line(result)


def test_a_path_that_counts_on_the_inputs_own_folder_gets_a_hint(caller):
    caller.write("src/a.txt")
    assert "so src/a.txt is a.txt there" in only_line(caller("run", "--in=src", "cat", "src/a.txt"))
    assert "cordon: the contents" not in caller("run", "--in=src:src", "false", "src/a.txt").stderr
