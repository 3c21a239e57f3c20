"""What leaves a job, judged by its structure and by what the destination holds."""
import hashlib
import os
import shlex

import pytest

from harness import said
from scene import files_in, only_line, with_own_mounts

OUT = ("--out", "out")


def held(cordon):
    return {output["path"]: [finding["kind"] for finding in output["findings"]]
            for output in cordon.record()["outputs"] if output["verdict"] == "held"}


def printed_flag(result):
    return shlex.split(only_line(result).rsplit(" with ", 1)[1])


@pytest.fixture
def out(cordon):
    return cordon.folder / "out"


@pytest.mark.everywhere
def test_only_what_the_job_wrote_is_released(cordon, out):
    for name in ("same", "touched", "changed"):
        cordon.write(f"in/{name}", "old\n")
    result = cordon.sh("touch touched /tmp/scratch; echo new > changed; mkdir -p a/b empty; "
                       "echo made > a/b/c", "--in", "in", *OUT)
    assert (result.returncode, said(result)) == (0, [])
    assert files_in(out) == ["a/b/c", "changed", "touched"] and (out / "empty").is_dir()
    assert (out / "changed").stat().st_uid == cordon.folder.stat().st_uid
    entry, = (output for output in cordon.record()["outputs"] if output["path"] == "changed")
    assert (entry["size"], entry["sha256"]) == (4, hashlib.sha256(b"new\n").hexdigest())


@pytest.mark.everywhere
def test_ordinary_names_and_hard_links_are_released(cordon, out):
    names = ["notes..md", "run-12:30.log", "résumé 1.txt", "-rf", "n" * 255]
    script = "echo text > first; " + "; ".join(f"ln first './{name}'" for name in names)
    assert cordon.sh(script, *OUT).returncode == 0
    assert files_in(out) == sorted(["first", *names])
    assert {(out / name).read_text() for name in names} == {"text\n"}


@pytest.mark.parametrize("in_place", [False, True])
def test_the_gate_does_not_read_endless_holes(cordon, in_place):
    cordon.write("out/big", "mine")
    result = cordon.sh("truncate -s 40G big; echo fine > fine", "--out=out",
                       *["--in=out"] * in_place, timeout=20)
    assert result.returncode == 123 and "of holes and hard links" in result.stderr
    assert (cordon.folder / "out/big").read_text() == "mine"
    assert (cordon.folder / "out/fine").exists() != in_place


@pytest.mark.parametrize("script, kind", [
    ("ln -s /workspace/fine bad", "path"),
    ("ln -s ../canary bad", "path"),
    (r"""ln -s / "$(printf 'bad\033[2J')" """, "path"),
    ("mkfifo bad", "special"),
    ("python3 -c 'import socket as s; s.socket(s.AF_UNIX).bind(\"bad\")'", "special"),
], ids=["absolute-link", "link-up", "link-with-odd-name", "fifo", "socket"])
@pytest.mark.everywhere
def test_what_is_never_allowed_is_held_and_the_rest_released(cordon, out, script, kind):
    result = cordon.sh(f"echo text > fine; {script}", *OUT, "--allow-output", "symlink",
                       "--allow-output", "path", "--allow-output", "special")
    assert result.returncode == 123
    assert [set(kinds) for kinds in held(cordon).values()] == [{kind}]
    assert only_line(result).endswith("that is never released") and only_line(result).isprintable()
    assert files_in(out) == ["fine"]


@pytest.mark.parametrize("script, name, kind", [
    (r"""echo text > "$(printf 'odd\033[2J\nx')" """, "odd\033[2J\nx", "path"),
    (r"""echo text > "$(printf 'odd\342\200\256txt.sh')" """, "odd\u202etxt.sh", "path"),
    ("echo text > odd; chmod u+s odd", "odd", "special"),
    ("echo text > odd; chmod g+s odd", "odd", "special"),
    ("echo text > m; chmod g+s m; tar cf odd m; rm m", "odd", "special"),
    ("echo text > m; tar cPf odd /workspace/m; rm m", "odd", "path"),
], ids=["control", "bidi", "setuid", "setgid", "archive-setgid", "archive-absolute"])
@pytest.mark.parametrize("in_place", [False, True], ids=["elsewhere", "in-place"])
def test_an_odd_file_waits_and_its_flag_releases_its_bytes(caller, script, name, kind, in_place):
    out = caller.write("out/mine").parent
    first = caller.sh(script, *OUT, *(["--in", "out"] if in_place else []))
    assert (first.returncode, held(caller), files_in(out)) == (123, {name: [kind]}, ["mine"])
    assert only_line(first).isprintable()
    flag = shlex.split(only_line(first)[only_line(first).index("--allow-output"):])[:2]
    job = caller.record()["id"]
    command = ["apply", job] if in_place else ["release", "--job", job, "out"]
    assert caller(*command).returncode == 1
    for again in [*command, *flag], command:
        assert caller(*again).returncode == 0
        assert b"text" in (out / name).read_bytes() and not (out / name).stat().st_mode & 0o7000
        assert caller("undo").returncode == 0 and files_in(out) == ["mine"]


def test_an_edit_to_your_file_with_an_odd_name_is_applied(caller):
    mine = caller.write("out/Icon\r", "old\n")
    assert caller.sh('echo new >> "$(ls)"', *OUT, "--in", "out").returncode == 0
    assert mine.read_text() == "old\nnew\n"


@pytest.mark.parametrize("kind", ["size", "bomb"])
def test_no_flag_allows_those_kinds(caller, kind):
    result = caller.sh("true", *OUT, "--allow-output", kind)
    assert result.returncode == 125 and kind in only_line(result)


@pytest.mark.parametrize("make, kind", [
    ('ln -s fine "$name"', "symlink"),
    ('echo text > "$name"; chmod +x "$name"', "executable"),
], ids=["symlink", "executable"])
def test_the_printed_flag_releases_that_output_and_no_other(cordon, out, make, kind):
    name = "it's [a] *"
    script = f"echo text > fine; name={shlex.quote(name)}; {make}"
    first = cordon.sh(script, *OUT)
    assert (first.returncode, held(cordon), files_in(out)) == (123, {name: [kind]}, ["fine"])
    cordon.sh(f"{script}; name=\"it's a b\"; {make}", *OUT, *printed_flag(first))
    assert (held(cordon), files_in(out)) == ({"it's a b": [kind]}, ["fine", name])
    assert (out / name).is_symlink() if kind == "symlink" else os.access(out / name, os.X_OK)


def test_many_findings_of_one_kind_are_one_line(cordon, out):
    script = "mkdir -p node_modules/x; cd node_modules/x; touch $(seq 1000) ../y; chmod +x * ../y"
    first = cordon.sh(script, *OUT)
    assert "held 1001 outputs under node_modules/" in only_line(first)
    assert cordon.sh(script, *OUT, *printed_flag(first)).returncode == 0
    assert len(files_in(out)) == 1001


@pytest.mark.parametrize("budget", [("--max-size", "1K"), ("--max-entries", "1")], ids=" ".join)
def test_what_is_past_the_budget_is_held(cordon, out, budget):
    result = cordon.sh("yes | head -c 600 | tee a > b", *OUT, *budget)
    assert result.returncode == 123 and budget[0] in only_line(result)
    assert list(held(cordon).values()) == [["size"]] and len(files_in(out)) == 1


def test_keep_releases_only_what_matches(cordon, out):
    result = cordon.sh("mkdir -p dist/x; touch a.txt b.log dist/x/c; mkfifo fifo", *OUT,
                       "--keep", "*.txt", "--keep", "dist/**")
    assert (result.returncode, files_in(out)) == (0, ["a.txt", "dist/x/c"])


@pytest.mark.parametrize("script, status, missing", [
    ("touch report", 0, []), ("true", 123, ["report"]), ("mkfifo report", 123, ["report"]),
    ("exit 3", 3, ["report"]),
])
def test_a_required_output_must_be_delivered(cordon, script, status, missing):
    result = cordon.sh(script, *OUT, "--require", "report")
    assert (result.returncode, cordon.record()["missing"]) == (status, missing)
    assert ("required output report" in result.stderr) == bool(missing)


@pytest.mark.everywhere
def test_a_job_that_a_limit_ends_still_releases_its_work(cordon, out):
    result = cordon.sh("echo partial > file; yes | head -c 2K", *OUT, "--output", "1K")
    assert (result.returncode, (out / "file").read_text()) == (137, "partial\n")


def test_a_second_run_replaces_the_first_but_not_the_users_edit(cordon, out):
    for word in ("one", "two"):
        assert cordon.sh(f"echo {word} > file", *OUT).returncode == 0
        assert (out / "file").read_text() == f"{word}\n"
    (out / "file").write_text("edited\n")
    third = cordon.sh("echo three > file", *OUT)
    assert (third.returncode, held(cordon)) == (123, {"file": ["overwrite"]})
    assert (out / "file").read_text() == "edited\n"
    assert cordon.sh("echo three > file", *OUT, *printed_flag(third)).returncode == 0
    assert (out / "file").read_text() == "three\n"


def test_in_another_folder_deletions_are_only_reported(cordon):
    for name in "in/deleted", "out/deleted":
        cordon.write(name, "kept\n")
    result = cordon.sh("rm deleted; touch new", "--in", "in", *OUT)
    assert result.returncode == 0 and "deleted deleted" in only_line(result)
    assert files_in(cordon.folder) == ["in/deleted", "out/deleted", "out/new"]
    assert cordon.record()["deleted"] == ["deleted"]


def test_a_file_left_out_of_the_input_is_not_replaced(cordon):
    kept = cordon.write("notes", "mine\n")
    cordon.sh("echo theirs > notes", "--in", ".", "--exclude", "notes", "--out", ".")
    assert (held(cordon), kept.read_text()) == ({"notes": ["overwrite"]}, "mine\n")


def test_nothing_is_written_through_a_link_in_the_destination(cordon, out):
    canary = cordon.write("outside/canary", "untouched\n")
    cordon.bare("sh", "-c", "mkdir out; ln -s ../outside out/folder; ln -s ../outside/canary "
                "out/soft; ln outside/canary out/hard")
    script = "mkdir -p folder; echo new | tee folder/canary folder/fresh soft hard"
    assert cordon.sh(script, *OUT, "--allow-output", "overwrite").returncode == 123
    assert held(cordon)["folder/canary"] == held(cordon)["folder/fresh"] == ["path"]
    assert (files_in(canary.parent), canary.read_text()) == (["canary"], "untouched\n")
    cordon.bare("sh", "-c", script, cwd=out)
    assert canary.read_text() == "new\n"


@pytest.mark.everywhere
def test_outputs_with_no_permissions_are_released_readable(cordon):
    result = cordon.sh("mkdir d; echo text > d/file; chmod 000 d/file d .", *OUT)
    assert result.returncode == 0, result.stderr
    assert cordon.bare("cat", "out/d/file").stdout == "text\n"


def test_a_tree_too_deep_to_name_is_held_and_destroyed(cordon, out):
    code = ("import os\nopen('fine', 'w').close()\n"
            "for _ in range(5000): os.mkdir('d'); os.chdir('d')\nopen('bottom', 'w').close()")
    result = cordon.python(code, *OUT)
    assert result.returncode == 123 and "too deep" in only_line(result)
    assert (out / "fine").exists() and cordon.record()["cleanup"]["verdict"] == "pass"


@pytest.mark.everywhere
def test_a_change_that_keeps_size_and_time_is_released(cordon, out):
    cordon.write("file", "before")
    code = ("import mmap, os; was = os.stat('file')\n"
            "mmap.mmap(os.open('file', os.O_RDWR), 0)[:] = b'after!'\n"
            "os.utime('file', ns=(was.st_atime_ns, was.st_mtime_ns))")
    assert cordon.python(code, "--in", "file", *OUT).returncode == 0
    assert (out / "file").read_text() == "after!"


def test_a_full_destination_gets_no_partial_file(cordon):
    result = with_own_mounts(
        cordon, "mkdir out; mount -t tmpfs -o size=64k small out; echo old > out/big",
        '"$0" run --out out --allow-output overwrite -- sh -c "seq 99999 | tee big > new; '
        'echo fits > small"; echo $?; ls -A out; cat out/*')
    assert result.stdout.split() == ["125", "big", "small", "old", "fits"]
    assert "No space left on device" in only_line(result)


def test_a_keep_that_matches_nothing_is_named(caller):
    result = caller.sh("mkdir dist; touch dist/a", "--out=out", "--keep=build", "--keep=dist")
    assert (result.returncode, said(result)) == (0, ["cordon: no output matches --keep build"])
