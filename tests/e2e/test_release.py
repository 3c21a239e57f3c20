"""The gate as a whole: `release`, quarantine, machine code, autorun files, and its inspector."""
import hashlib
import json
import os
import pathlib
import shutil
import struct
import time
import zipfile

import pytest

from harness import said, wait_for
from scene import at_terminal

ELF = pathlib.Path("/bin/true").read_bytes()
WINDOWS = b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0"
TOKEN = "gh" + "p_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


def kinds(outputs):
    return {each["path"]: sorted(finding["kind"] for finding in each["findings"]
                                 if not finding["allowed"]) for each in outputs}


def release(cordon, *words):
    result = cordon("release", "--json", *words)
    return result.returncode, kinds(json.loads(result.stdout)["outputs"])


def judge(cordon, files):
    for name, content in files.items():
        cordon.write(f"src/{name}", content)
    found = release(cordon, "src", "out")[1]
    assert {name for name in files if (cordon.folder / "out" / name).exists()} == {
        name for name in files if not found[name]}
    return found


def test_a_folder_and_a_file_are_released_whole_and_hashed(cordon):
    content = os.urandom(300_000).hex() + "\0" * 200_000
    cordon.write("src/a/résumé 1.txt", content)
    result = cordon("release", "--json", "src", "out")
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout)["outputs"][0]["sha256"] == hashlib.sha256(
        content.encode()).hexdigest()
    assert (cordon.folder / "out/a/résumé 1.txt").read_text() == content
    assert release(cordon, "src/a/résumé 1.txt", "one") == (0, {"résumé 1.txt": []})


def test_ordinary_names_and_hard_links_are_released(caller):
    first = caller.write("src/notes..md", "text")
    os.link(first, first.with_name("run-12:30.log"))
    assert release(caller, "src", "out") == (0, {"notes..md": [], "run-12:30.log": []})


def test_a_destination_inside_the_source_is_left_out(caller):
    caller.write("a.txt", "a")
    for _ in range(2):
        assert release(caller, ".", "out") == (0, {"a.txt": []})


@pytest.mark.parametrize("words", [
    ["missing", "out"], ["src", "src"], ["src"], ["--unpack", "src", "out"], ["src", "src/a.txt"],
    ["--job", "20270105-100000-3fa9c2d17b", "out"], ["--job", "../x", "out"],
    ["--memory", "1G", "src", "out"], ["--allow-output", "bomb", "src", "out"],
])
def test_bad_usage_gets_one_line(caller, words):
    caller.write("src/a.txt", "a")
    result = caller("release", *words)
    assert result.returncode == 2 and len(said(result)) == 1


def test_the_source_is_never_changed(cordon):
    locked = cordon.write("src/locked.txt", "a", mode=0)
    expected = (0, {"locked.txt": []}) if cordon.is_root else (1, {"locked.txt": ["uninspected"]})
    assert release(cordon, "src", "out") == expected
    assert locked.stat().st_mode & 0o777 == 0


def test_machine_code_is_judged_by_content(caller):
    held = {"notes.txt": ELF, "photo.jpg": WINDOWS, "thin": b"\xcf\xfa\xed\xfe" + bytes(28),
            "fat": b"\xca\xfe\xba\xbe\0\0\0\2"}
    released = {"Main.class": b"\xca\xfe\xba\xbe\0\0\0\x3d", "states.txt": "MZ,Mozambique\n" * 9,
                "elf.md": "ELF files start with \\x7fELF", "script.sh": "#!/bin/sh\necho hi\n"}
    assert judge(caller, {**held, **released}) == {
        **dict.fromkeys(held, ["executable"]), **dict.fromkeys(released, [])}


def test_files_that_run_by_themselves_are_held(caller):
    held = [".git/hooks/pre-commit", ".git/config", "a/.GIT/Config", "b/.git", ".envrc",
            ".vscode/tasks.json", "lib/site-packages/x.pth", ".git/modules/m/hooks/post-merge",
            "a/.bashrc", "sitecustomize.py", ".github/workflows/ci.yml"]
    released = [".git/hooks/pre-commit.sample", ".git/HEAD", "config", "hooks/use.js", ".gitignore",
                "tasks.json", "bashrc.md", ".vscode/extensions.json"]
    files = {**dict.fromkeys(held + released, "import os\n"), "model.pth": b"\x80\x02}q."}
    assert judge(caller, files) == {
        **dict.fromkeys(held, ["autorun"]), **dict.fromkeys([*released, "model.pth"], [])}


def test_the_settings_of_a_bare_repository_are_held_in_any_folder(caller):
    files = {"docs/config": "[core]\n\tfsmonitor = ./x\n", "app/config": "[server]\nport = 1\n"}
    assert judge(caller, files) == {"docs/config": ["autorun"], "app/config": []}


def test_a_link_cannot_stand_in_for_a_folder_that_runs(caller):
    caller.write("src/x/tasks.json", "{}")
    (caller.folder / "src/.vscode").symlink_to("x")
    assert release(caller, "--allow-output", "symlink", "src", "out")[1][".vscode"] == ["autorun"]


def test_only_what_the_job_changed_counts_as_autorun(cordon):
    cordon.write("in/.envrc", "use nix\n")
    cordon.write("in/package.json", '{"version": "1", "scripts": {"postinstall": "make"}}')
    flags = ["--in", "in", "--out", "out"]
    assert cordon.sh("touch .envrc; sed -i s/1/2/ package.json", *flags).returncode == 0
    assert kinds(cordon.record()["outputs"]) == {".envrc": [], "package.json": []}
    assert cordon.sh("echo x >> .envrc; sed -i s/make/x/ package.json", *flags).returncode == 123
    assert kinds(cordon.record()["outputs"]) == {".envrc": ["autorun"], "package.json": ["autorun"]}


def test_one_budget_covers_the_release_and_sparse_files_count_whole(caller):
    for name in "abc":
        os.truncate(caller.write(f"src/{name}"), 4 << 20)
    assert release(caller, "--max-size", "9M", "src", "o1")[1] == {"a": [], "b": [], "c": ["size"]}
    assert release(caller, "--max-entries", "1", "src", "o2")[1]["b"] == ["size"]
    os.truncate(caller.write("huge"), 1 << 40)
    assert release(caller, "huge", "o3") == (1, {"huge": ["size"]})


def state_bytes(cordon):
    return b"".join(path.read_bytes() for path in cordon.state.rglob("*") if path.is_file())


def test_held_files_wait_in_quarantine_for_other_flags(cordon):
    script = "cp /bin/true tool; ln -s tool link; echo x > .envrc; chmod +x .envrc; mkfifo fifo"
    assert cordon.sh(script, "--out", "out", "--allow-output", "autorun").returncode == 123
    record = cordon.record()
    assert {each["path"] for each in record["outputs"] if each["quarantined"]} == {
        "tool", "link", ".envrc"}
    assert not any(path.stat().st_mode & 0o177 for path in cordon.state.glob("quarantine/*"))
    again = ["--job", record["id"], "out"]
    assert release(cordon, *again, "--allow-output", "executable") == (
        1, {".envrc": [], "link": ["symlink"], "tool": []})
    assert (cordon.folder / "out/tool").read_bytes() == ELF
    assert release(cordon, *again, "--allow-output", "symlink") == (0, {"link": []})
    assert not list(cordon.state.glob("quarantine/*"))


def test_a_quarantined_change_may_replace_the_input_that_it_came_from(caller):
    caller.write("run.sh", "old\n")
    script = "echo new > run.sh; chmod +x run.sh"
    assert caller.sh(script, "--in", "run.sh", "--out", ".").returncode == 123
    again = ["--job", caller.record()["id"], "--allow-output", "executable", "."]
    assert release(caller, *again)[0] == 0 and (caller.folder / "run.sh").read_text() == "new\n"


def test_without_quarantine_a_secret_is_destroyed_with_the_job(cordon):
    result = cordon.sh("cat > a.sh; chmod +x a.sh", "--out", "out", "--no-quarantine",
                       input=f"x {TOKEN}\n")
    assert kinds(cordon.record()["outputs"]) == {"a.sh": ["executable", "secret"]}
    assert TOKEN not in result.stderr and TOKEN.encode() not in state_bytes(cordon)


def test_a_secret_in_a_name_is_held_and_not_shown(caller):
    result = caller.sh('read name; touch "$name"', "--out", "out", input=f"{TOKEN}\n")
    assert result.returncode == 123 and not list((caller.folder / "out").iterdir())
    assert TOKEN not in result.stderr and TOKEN.encode() not in state_bytes(caller)


def test_no_part_of_a_secret_in_a_long_name_is_shown(caller):
    (caller.folder / "src").mkdir()
    for length in range(30, 60, 3):
        with zipfile.ZipFile(caller.folder / f"src/{length}.zip", "w") as archive:
            archive.writestr(f"{TOKEN}/{'d/' * length}a", ELF)
        (caller.folder / f"src/link{length}").symlink_to(f"{'d/' * (length + 40)}{TOKEN}")
    result = caller("release", "--json", "src", "out")
    shown = result.stdout + result.stderr
    assert result.returncode == 1 and TOKEN[4:14] not in shown and TOKEN[-10:] not in shown


def test_quarantine_can_be_declined_expires_and_notices_damage(caller):
    caller.sh("cp /bin/true tool", "--out", "out", "--no-quarantine")
    assert ELF not in state_bytes(caller)
    caller.sh("cp /bin/true tool", "--out", "out")
    again = ["--job", caller.record()["id"], "--allow-output", "executable", "out"]
    data, = caller.state.glob("quarantine/*.data")
    data.write_bytes(ELF[::-1])
    assert release(caller, *again) == (1, {"tool": ["uninspected"]})
    for path in caller.state.glob("quarantine/*"):
        os.utime(path, (time.time() - 8 * 86400,) * 2)
    assert caller("release", *again).returncode == 2 and not data.exists()


def with_inspector(caller, script):
    """A copy of cordon whose first inspector is `script`, and whose later ones are real."""
    folder = caller.base / "bin"
    shutil.copytree(pathlib.Path(caller.program).parent, folder)
    (folder / "cordon-gate").rename(folder / "real")
    (folder / "cordon-gate").write_text(
        f"#!/bin/sh\n/bin/mkdir {folder}/once || exec {folder}/real\n{script}\n")
    (folder / "cordon-gate").chmod(0o755)
    caller.program = str(folder / "cordon")


@pytest.mark.parametrize("script, cause", [
    ("kill -SEGV $$", "crashed"), ("exec /bin/sleep 30", "too long"), ("echo ok >&3", "wrongly"),
])
def test_a_failed_inspector_holds_its_file_and_the_rest_go_on(caller, script, cause):
    with_inspector(caller, script)
    assert judge(caller, {"a": "a", "b": "b", "c": ELF}) == {
        "a": ["uninspected"], "b": [], "c": ["executable"]}
    shutil.rmtree(caller.base / "bin/once")
    assert cause == "too long" or cause in caller("release", "src/a", "again").stderr


def test_the_inspector_cannot_change_what_was_hashed(caller):
    with_inspector(caller, """exec /usr/bin/python3 -c '
import os, socket
fd, = socket.recv_fds(socket.socket(fileno=3), 9000, 2)[1]
os.write(fd, b"b")'""")
    caller.write("a", "a")
    assert release(caller, "--allow-output", "uninspected", "a", "out")[0] == 0
    assert (caller.folder / "out/a").read_text() == "a"


def test_a_source_that_changes_meanwhile_redirects_no_read(caller):
    go = caller.base / "go"
    real = caller.base / "bin/real"
    with_inspector(caller, f"until [ -e {go} ]; do /bin/sleep 0.01; done; exec {real}")
    for number in range(40):
        caller.write(f"src/a{number}", "a")
    caller.write("private/last", "canary")
    caller.write("src/z/last", "public")
    with caller.start("release", "--json", "src", "out") as process:
        wait_for((caller.base / "bin/once").exists)
        shutil.rmtree(caller.folder / "src/z")
        (caller.folder / "src/z").symlink_to("../private")
        go.touch()
        assert kinds(json.load(process.stdout)["outputs"])["z/last"] == ["uninspected"]
    assert not (caller.folder / "out/z/last").exists()


def test_a_job_with_no_outputs_starts_no_inspector(caller):
    with_inspector(caller, "exit 1")
    caller.sh("true", "--out", "out")
    assert not (caller.base / "bin/once").exists()
    caller.sh("touch a", "--out", "out")
    assert (caller.base / "bin/once").exists()


def test_a_long_release_shows_a_bar_on_a_terminal_only(caller):
    with_inspector(caller, f"/bin/sleep 0.7; exec {caller.base}/bin/real")
    for number in range(40):
        caller.write(f"src/{number}", "a")
    status, shown = at_terminal(caller, "release", "src", "out", streams=["stderr"])
    assert status == 0 and "of 40 files" in shown
    shutil.rmtree(caller.base / "bin/once")
    assert caller("release", "src", "piped").stderr == ""


@pytest.mark.parametrize("descriptors", [1024, 128], ids=["staged-ahead", "few-descriptors"])
def test_each_of_many_files_gets_its_own_bytes_and_findings(cordon, descriptors):
    def content(number):
        return (f"{number} " * (300_000 if number % 100 == 7 else number)
                + TOKEN * (number % 37 == 5)).encode()

    files = {f"{number % 5}/{number % 3}/{number}.txt": content(number) for number in range(400)}
    for name, data in files.items():
        cordon.write(f"src/{name}", data)
    mine = cordon.write("out/4/1/4.txt", "mine")
    result = cordon.bare("prlimit", f"--nofile={descriptors}",
                         *cordon.command("release", "--json", "src", "out"))
    outputs = json.loads(result.stdout)["outputs"]
    assert {each["path"]: each["sha256"] for each in outputs} == {
        name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    held = {name: ["secret"] for name, data in files.items() if TOKEN.encode() in data}
    assert {name: found for name, found in kinds(outputs).items() if found} == {
        **held, "4/1/4.txt": ["overwrite"]}
    assert mine.read_text() == "mine"
    mine.unlink()
    out = cordon.folder / "out"
    assert {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("*")
            if path.is_file()} == {name: data for name, data in files.items()
                                   if name not in (*held, "4/1/4.txt")}
