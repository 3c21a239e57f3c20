"""What installs and builds leave in a project passes the gate, and what would run does not."""
import json
import os
import shutil

import pytest

from scene import fake_token

PROJECT = "--project=."
PAGE = "<!doctype html><script src=app.js></script>"
SCRIPTS = '{"scripts": {"postinstall": "x"}}'


def findings(caller):
    return {output["path"]: {(each["kind"], each["allowed"]) for each in output["findings"]}
            for output in caller.record()["outputs"] if output["findings"]}


def write(caller, files, *flags):
    return caller.python("""if True:
        import json, os, pathlib, sys
        for name, text in json.load(sys.stdin).items():
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
            pathlib.Path(name).write_text(text)""", *flags, input=json.dumps(files))


def tree(folder):
    return {str(path.relative_to(folder)): path.read_text() if path.is_file() else None
            for path in folder.rglob("*")}


@pytest.mark.parametrize("is_toolchain", [False, True])
def test_a_virtual_environment_comes_back_also_after_review_and_undo(caller, is_toolchain):
    python = "/usr/bin/python3"
    if is_toolchain:
        (caller.home / "python/bin").mkdir(parents=True)
        python = shutil.copy(python, caller.home / "python/bin/python3")
        caller.env["PATH"] = f"{python.parent}:{caller.env['PATH']}"
    caller.sh(f"{python} -m venv --without-pip .venv", PROJECT, "--review")
    assert findings(caller)[".venv/bin/python3"] == {("symlink", True)}
    for command in "apply", "undo", "apply":
        result = caller(command)
        assert result.returncode == 0, result.stderr
    assert os.readlink(caller.folder / ".venv/bin/python3") == str(python)
    script = "ln -s python3 .venv/bin/py; .venv/bin/python -c 'import sys; print(sys.prefix)'"
    result = caller.sh(script, PROJECT)
    assert (result.returncode, result.stdout) == (0, f"{caller.folder}/.venv\n")


def test_every_other_link_out_is_held(caller):
    private = shutil.copy("/bin/true", caller.home / "private")
    (caller.folder / "own").symlink_to(private)
    links = {"folder": "/usr/bin", "data": "/usr/lib/os-release", "home": private, "via": "own",
             "proc": "/proc/self/root/usr/bin/env", "dots": f"/usr/..{private}",
             "missing": "/usr/bin/no-such-program", "beneath": "program/x"}
    script = "".join(f"ln -s {target} {name};" for name, target in links.items())
    assert caller.sh(script + "ln -s /usr/bin/env program", PROJECT).returncode == 123
    assert {*links} == {name for name, got in findings(caller).items() if ("path", False) in got}
    assert caller("apply", "--allow-output=symlink").returncode == 1
    caller.sh("ln -s /usr/bin/env program", "--in=.", "--out=.", "--allow-output=symlink")
    assert findings(caller) == {"program": {("path", False)}}


def test_usual_findings_are_recorded_and_allowed_only_in_their_places(caller):
    packages = ".venv/lib/python3.11/site-packages"
    usual = {
        "node_modules/a/.github/workflows/ci.yml": ("x", "autorun"),
        "web/node_modules/a/.vscode/tasks.json": ("{}", "autorun"),
        "node_modules/a/test.js": (fake_token(), "secret"),
        "node_modules/a/broken.zip": ("x", "uninspected"),
        f"{packages}/a.pth": ("import a", "autorun"),
        f"{packages}/a/package.json": (SCRIPTS, "autorun"),
        "tests/__pycache__/a.pyc": (fake_token(), "secret"),
        "target/doc/a.svg": ('<svg xmlns="http://www.w3.org/2000/svg" onload="x()"/>', "active"),
        "index.html": (PAGE, "active"), "src/layout.astro": (PAGE, "active"),
    }
    unusual = {
        ".github/workflows/ci.yml": ("x", "autorun"), "package.json": (SCRIPTS, "autorun"),
        "node_modules/a/.envrc": ("x", "autorun"), "node_modules/a/.git/hooks/x": ("x", "autorun"),
        ".husky/node_modules/x": ("x", "autorun"),
        "target/debug/.vscode/tasks.json": ("", "autorun"),
        "src/target/a.rs": (fake_token(), "secret"), "dist/app.js": (fake_token(), "secret"),
        "page.html/a.csv": ("=A1", "active"), "a.pth": ("import a", "autorun"),
    }
    files = {name: text for name, (text, _) in (usual | unusual).items()}
    assert write(caller, files, PROJECT).returncode == 123
    assert findings(caller) == {name: {(kind, name in usual)}
                                for name, (_, kind) in (usual | unusual).items()}
    assert caller("apply").returncode == 1
    assert caller("apply", *(f"--exclude=/{name}" for name in unusual)).returncode == 0
    assert all((caller.folder / name).exists() == (name in usual) for name in files)


def test_only_a_package_may_bring_an_archive_that_is_not_safe_to_unpack(caller):
    caller.sh("mkdir node_modules; tar -Pcf a.tar /etc/passwd; cp a.tar node_modules", PROJECT)
    assert findings(caller) == {"a.tar": {("path", False)},
                                "node_modules/a.tar": {("uninspected", True)}}
    assert caller("apply", "--allow-output=uninspected").returncode == 1
    assert caller("apply", "--exclude=/a.tar").returncode == 0


def test_the_build_profile_releases_a_page_and_no_other_active_file(caller):
    write(caller, {"index.html": PAGE, "a.html/a.csv": "=A1"}, "--profile=build", "--out=out")
    assert tree(caller.folder / "out") == {"index.html": PAGE, "a.html": None}


def test_the_host_policy_can_forbid_what_a_project_allows(caller):
    policy = caller.write("policy.yaml", "version: 1\noutputs: {allow: [autorun]}\n")
    script = f"""echo '{PAGE}' > a.html; ln -s /usr/bin/env env
        install -Dm644 a.html node_modules/.vimrc"""
    caller.sh(script, PROJECT, env={"CORDON_POLICY": str(policy)})
    assert findings(caller) == {"a.html": {("active", False)}, "env": {("symlink", False)},
                                "node_modules/.vimrc": {("autorun", True), ("active", False)}}


@pytest.mark.parametrize("flag, status", [("--profile=build", 3), ("--allow-output=active", 1)])
def test_verify_accepts_a_grant_of_pages_and_not_of_all_active_content(caller, flag, status):
    assert caller("verify", "--only=output-script", flag).returncode == status


def test_a_reader_gets_counts_for_generated_folders_and_git_gets_every_file(caller):
    files = {f"node_modules/a/{number}.js": "x\n" for number in range(20)}
    files |= {"node_modules/a/a.html": PAGE, "node_modules/a/.envrc": "x\n", "app.js": "x\n"}
    write(caller, files, PROJECT)
    shown = caller("diff", "--stat").stdout
    assert "# node_modules/ not shown: 21 created, 0 changed, 0 deleted; allowed: 1 active" in shown
    assert "node_modules/a/.envrc\n  HELD" in shown and "app.js" in shown and "7.js" not in shown
    assert shown.splitlines()[-1].startswith("23 files")
    assert caller("diff").stdout.count("diff --git") == 23
    assert len(json.loads(caller("diff", "--stat", "--json").stdout)["files"]) == 23


MIRROR = "--mirror=dist", "--out=site"
FIRST = "mkdir -p dist/old dist/b; echo 1 | tee dist/old/1.js dist/a dist/b/b dist/same other"
SECOND = "mkdir -p dist/a; echo 2 | tee dist/2.js dist/a/a dist/b; echo 1 > dist/same"


@pytest.mark.everywhere
def test_a_mirror_equals_the_jobs_folder_and_can_be_undone(cordon):
    site = cordon.folder / "site"
    assert cordon.sh(FIRST, *MIRROR).returncode == 0
    first = tree(site)
    assert set(first) == {"old", "old/1.js", "a", "b", "b/b", "same"}
    result = cordon.sh(SECOND, *MIRROR)
    assert result.returncode == 0, result.stderr
    second = {"2.js": "2\n", "a": None, "a/a": "2\n", "b": "2\n", "same": "1\n"}
    assert tree(site) == second and cordon.record()["deleted"] == ["b/b", "old/1.js"]
    assert cordon("undo").returncode == 0 and tree(site) == first
    assert cordon("apply").returncode == 0 and tree(site) == second


def test_a_mirror_deletes_nothing_unasked_that_is_the_users(caller):
    caller.write("site/notes", "mine")
    result = caller.sh(FIRST, *MIRROR)
    assert result.returncode == 123 and "--allow-output overwrite:/notes" in result.stderr
    assert caller("apply").returncode == 1 and tree(caller.folder / "site") == {"notes": "mine"}
    assert caller("apply", "--allow-output=overwrite:/notes").returncode == 0
    first = tree(caller.folder / "site")
    assert "notes" not in first
    for script, status in ("true", 125), ("mkdir dist; exit 3", 3), ("ln -s /usr dist", 125), \
            ("mkdir dist; ln -s ../other dist/link", 123):
        assert caller.sh(script, *MIRROR, "--allow-output=symlink").returncode == status
        assert tree(caller.folder / "site") == first


@pytest.mark.parametrize("source", [PROJECT, "--in=."])
def test_a_mirror_of_an_input_keeps_what_the_job_left_and_drops_what_it_deleted(caller, source):
    for name in "old.js", "kept.js", "edited.js":
        caller.write(f"dist/{name}", "1")
    caller.write("site/old.js", "1")
    result = caller.sh("rm dist/old.js; echo 2 > dist/edited.js; touch other", source, *MIRROR)
    assert result.returncode == 0, result.stderr
    assert tree(caller.folder / "site") == {"kept.js": "1", "edited.js": "2\n"}
    assert (caller.folder / "dist/old.js").exists() and not (caller.folder / "other").exists()
