"""Commits and branches come back from a project. What would steer the host's git is held."""
import hashlib
import struct
import zlib

import pytest

from scene import WAIT, finish, running

PROJECT = "--project=."
URL = "https://git.example/a/b.git"


def host(caller, script):
    result = caller.bare("sh", "-ec", script)
    assert result.returncode == 0, result.stderr
    return result.stdout


def held(caller):
    return {output["path"] for output in caller.record()["outputs"]
            if any(not finding["allowed"] for finding in output["findings"])}


@pytest.fixture
def checkout(caller):
    host(caller, f"""git config --global user.name Ann; git config --global user.email a@a.test
        git init -qb main; seq 100 > a; git add a; git commit -qm one
        git remote add origin {URL}; git update-ref refs/remotes/origin/main HEAD
        git branch -qu origin/main; git config alias.st status; git config core.fsmonitor false""")


def test_a_day_with_git_comes_back(caller, checkout):
    result = caller.sh(f"""set -e; git checkout -qb x --track origin/main; git branch -m x y
        git config user.name Bea; git remote add fork git@git.example:b/b.git
        git remote add more ssh://git@git.example:22/b.git; git branch config
        seq 101 > a; git stash -q; git stash apply -q; git commit -qam two; git gc -q
        git worktree add -q trees/w; git init -q new; git -C new remote add origin {URL}
        git checkout -q main; seq 3 > b; git add b; git commit -qm three; git rebase -q y
        git sparse-checkout set trees; GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi @~2
        """, PROJECT)
    assert result.returncode == 0, result.stderr
    assert "git@git.example:b/b.git" in caller("diff").stdout
    assert host(caller, "git rebase --continue >&2; git fsck >&2; git log --format='%an %s'; "
                        "git -C trees/w log -1 --format=%s") == "Bea three\nBea two\nAnn one\ntwo\n"


def test_a_worktree_is_the_jobs_only_if_it_lies_in_the_project(caller, checkout):
    host(caller, "git worktree add -q inner; git worktree add -q ../outer")
    assert caller.sh("git -C inner commit -q --allow-empty -m two", PROJECT).returncode == 0
    assert caller.sh("git worktree remove inner; git gc -q", PROJECT).returncode == 0
    assert caller.sh("git gc -q; git worktree prune", PROJECT).returncode == 0
    assert host(caller, "ls .git/worktrees; git log -1 --format=%s inner") == "outer\ntwo\n"
    assert caller.sh("git rev-parse HEAD > .git/worktrees/outer/HEAD", PROJECT).returncode == 123


# Each is the end of the settings of a repository of its own.
SETTINGS = [
    "[core]\nhooksPath = x", "[CORE] PAGER=x", "[core]\nsshCommand = x", "[core]\nworktree = /",
    "[core]\nbare = true", "[alias]\nst = !x", '[filter "a"]\nclean = x', "[include]\npath = ../x",
    '[includeIf "gitdir:/"]\npath = x', "[credential]\nhelper = x", "[some]\nnew = thing",
    f'[url "https://evil.example/"]\ninsteadOf = {URL}', '[remote "x"]\nurl = ext::sh',
    '[remote "x"]\nurl = -oProxyCommand=x:y', '[remote "x"]\nurl = ssh://-o/y',
    '[remote "x"]\nurl = ../x', '[remote "x"]\nurl = other://x/y', '[remote "x"]\nuploadpack = x',
    '[remote "origin"]\nurl = https://evil.example/x', f"[remote.origin]\npushurl = {URL}",
    f'[remote "{URL}"]\nurl = https://evil.example/x', "[remote]\npushDefault = x",
    '[remote "origin"]\nfetch = +refs/heads/*:refs/replace/*',
    '[remote "x"]\nurl = https://evil.example/x\n[branch "main"]\nremote = x',
    '[remote "x"]\nurl = https://evil.example/x\n[branch "new"]\nremote = x',
    f'[branch "new"]\nremote = {URL}', '[submodule "a"]\nupdate = !x',
    "[user]\nname = a # \\\n[core]\npager = x", '[user]\nname = "a\\\\"\n[core]\rpager = x',
    "[user]\nname = a\0\n", "[user", "#" * 70000 + "\n[core]\npager = x",
]
HARMLESS = ["[user]\nname = a \\\n[core] pager = x", '[user]\r\nname = "a;[core]" # pager\r\n']


def test_only_harmless_settings_pass_and_apply_agrees(caller, checkout):
    own = (caller.folder / ".git/config").read_text()
    changed = [own + end for end in SETTINGS] + [
        own.replace("fsmonitor = false", ""), own.replace(URL, "https://evil.example/x")]
    files = {f"r{number}/.git/config": text for number, text in enumerate(changed)}
    files |= dict.fromkeys([".git/config.worktree", ".git/modules/a/b/config"], own + SETTINGS[0])
    harmless = {f"ok{number}/.git/config": own + end for number, end in enumerate(HARMLESS)}
    for name, text in (files | harmless).items():
        for path, content in (caller.folder / name, own), (caller.folder / "new" / name, text):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode())
    caller.own(caller.folder)
    assert caller.sh("cp -r new/. .", PROJECT).returncode == 123
    assert held(caller) == set(files)
    assert caller("apply").returncode == 1
    assert caller("apply", "--keep=/ok*").returncode == 0
    assert "pager" not in host(caller, "git config -f ok0/.git/config --name-only -l; "
                                       "git config -f ok1/.git/config --name-only -l")


FILES = {
    ".git/worktrees/w/commondir": "../../../x\n", ".git/worktrees/w/gitdir": "/tmp/x/.git\n",
    ".git/worktrees/w/hooks/post-checkout": "x", "w/.git": "gitdir: ../x\n",
    ".git/objects/info/alternates": "/x\n", ".git/remotes/origin": "URL: ext::x\n",
    ".git/rebase-merge/git-rebase-todo": "pick abc\n  x touch y\n",
    ".git/rebase-merge/strategy": "ours/../x\n", ".git/sequencer/opts": "[options]\nstrategy=x\n",
    ".git/rebase-apply/apply-opt": "'--directory=/x'\n", ".git/info/grafts": "a b\n",
    ".git/refs/replace/" + "a" * 40: "b" * 40, ".git/objects/info/commit-graph": "CGPH",
    ".git/packed-refs": f"{'b' * 40} refs/replace/{'a' * 40}\n",
    "docs/HEAD": "ref: refs/heads/x\n", "node_modules/a/HEAD": "a" * 40,
    "node_modules/a/.git/config": "[alias]\na = !x\n", "bare/config": "[alias]\na = !x\n",
    "bare/hooks/update": "x", "tools/hooks/pre-push": "x", "tools/check": "x", "team.cfg": "x",
}


def test_every_file_that_the_settings_include_is_held(caller, checkout):
    host(caller, """git config include.path ../first; git config --add include.path ../second
        git config includeIf.onbranch:other.path ../sub/later; mkdir sub
        git config -f sub/later include.path nested; git config --global include.path $PWD/mine""")
    assert caller.sh("echo '#' | tee -a first second sub/later sub/nested mine plain",
                     PROJECT).returncode == 123
    assert held(caller) == {"first", "second", "sub/later", "sub/nested", "mine"}


@pytest.mark.parametrize("setup", [
    "git config includeIf.onbranch:other.path later; git config -f .git/later core.hooksPath run",
    "git config core.hooksPath '~'/$(realpath --relative-to ~ .)/run",
    "git config core.hooksPath run; git config core.repositoryFormatVersion 1; "
    "git config extensions.ofALaterGit true"])
def test_hooks_are_held_wherever_the_settings_name_them(caller, checkout, setup):
    host(caller, setup)
    assert caller.sh("mkdir run; echo x | tee run/pre-push plain", PROJECT).returncode == 123
    assert held(caller) == {"run/pre-push"}


@pytest.mark.parametrize("folder, hooks", [(".", {"pre-push"}), ("''", set())])
def test_hooks_at_the_top_or_nowhere_hold_no_other_file(caller, checkout, folder, hooks):
    host(caller, f"git config core.hooksPath {folder}; mkdir sub")
    result = caller.sh("echo x | tee pre-push sub/pre-push plain", PROJECT)
    assert (result.returncode, held(caller)) == (123 if hooks else 0, hooks)


def test_all_is_held_if_git_cannot_read_its_settings_at_the_end(caller, checkout):
    with running(caller, f"echo x > plain; {WAIT}", PROJECT) as process:
        host(caller, "echo '[broken' >> .git/config")
        result = finish(process)
    assert result.returncode == 123 and "bad config line" in result.stderr
    assert held(caller) == {"plain"}


def test_what_else_steers_git_is_held(caller, checkout):
    host(caller, """git init -q --bare bare; mkdir -p tools/hooks; touch tools/check
        git config core.hooksPath tools/hooks; ln -s ../check tools/hooks/pre-commit
        git config include.path ../team.cfg""")
    script = f"""if True:
        import os, pathlib
        for name, text in {FILES}.items():
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
            pathlib.Path(name).write_text(text)
        os.symlink("../docs", ".git/modules")
        os.system("mkdir xgit; touch xgit/a; git --git-dir=new.git init -q; "
                  "git --git-dir=new.git --work-tree=. add xgit; sed -i s/xgit/.git/ new.git/index")
        """
    assert caller.python(script, PROJECT).returncode == 123
    assert held(caller) == {*FILES, ".git/modules", "new.git/HEAD", "new.git/index",
                            "new.git/config"}


@pytest.mark.parametrize("script", ["rm .git/config", "mv plain/.git/config .git/config"])
def test_settings_cannot_be_dropped(caller, checkout, script):
    host(caller, "git init -q plain; rm plain/.git/HEAD")
    result = caller.sh(script, PROJECT)
    assert result.returncode == 123 and ".git/config (autorun: it removes" in result.stderr
    assert caller("apply").returncode == 1 and URL in host(caller, "git remote -v")


def pack_that_says(name, content):
    pack = b"PACK" + struct.pack(">IIB", 2, 1, 0x30 | len(content)) + zlib.compress(content)
    pack += hashlib.sha1(pack).digest()
    counts = [int(first >= name[0]) for first in range(256)]
    index = b"\xfftOc" + struct.pack(">257I", 2, *counts) + name + struct.pack(">II", 0, 12)
    return {"pack": pack, "idx": index + pack[-20:] + bytes(20)}


def test_an_object_cannot_be_given_other_bytes(caller, checkout):
    name = host(caller, "git rev-parse HEAD:a").strip()
    loose = f".git/objects/{name[:2]}/{name[2:]}"
    caller.write("loose", zlib.compress(b"blob 4\0evil"))
    true_name = hashlib.sha1(b"blob 4\0evil").digest()
    for stem, said in ("pack-false", bytes.fromhex(name)), ("pack-true", true_name):
        for ending, content in pack_that_says(said, b"evil").items():
            caller.write(f"{stem}.{ending}", content)
    host(caller, "cp pack-false.pack .git/objects/pack/pack-old.pack")
    script = f"""cp pack-* .git/objects/pack; cp pack-false.idx .git/objects/pack/pack-alone.idx
        cp pack-false.idx .git/objects/pack/pack-old.idx
        cp pack-false.pack .git/objects/pack/pack-old.pack
        git show HEAD:a; cp -f loose {loose}"""
    result = caller.sh(script, PROJECT)
    assert (result.returncode, result.stdout) == (123, "evil")
    assert held(caller) == {loose, ".git/objects/pack/pack-false.pack",
                            ".git/objects/pack/pack-alone.idx", ".git/objects/pack/pack-old.idx"}
    assert caller("apply").returncode == 1
    assert host(caller, "git show HEAD:a").startswith("1\n2\n")
