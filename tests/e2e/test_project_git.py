"""git in a project: clones, linked worktrees, submodules and subfolders."""
import pytest

from batching import results_in, sh, text_of
from harness import said
from mcp_client import serving
from projects import granted, host, introduce, job
from scene import fake_token, only_line
from test_session import session_of
from trees import snapshot

COMMIT = "git status -s; git checkout -qb work; echo 2 >> a; git mv lib src; git commit -qam second"


@pytest.fixture(autouse=True)
def repository(cordon):
    introduce(cordon)
    host(cordon, """mkdir -p main/lib main/app/lib; cd main; git init -q
        echo 1 | tee a lib/b app/a app/lib/b; git add .; git commit -qm first""")


SHAPES = {
    "clone": ("true", "main"),
    "worktree": ("git -C main worktree add -q ../linked", "linked"),
    "bare": ("git clone -q --bare main bare; git -C bare worktree add -q linked", "bare/linked"),
    "submodule": ("git init -q outer; git -C outer -c protocol.file.allow=always submodule -q add "
                  "../main", "outer/main"),
    "named otherwise": ("git -C main init -q --separate-git-dir=.repo; "
                        "echo .repo >> main/.repo/info/exclude", "main"),
    "subfolder": ("git -C main update-index --index-version 4 --split-index", "main/app"),
    "worktree's subfolder": ("git -C main worktree add -q ../linked", "linked/app"),
}


@pytest.mark.parametrize("shape", [
    pytest.param(shape, marks=[pytest.mark.everywhere] * (shape == "worktree's subfolder"))
    for shape in SHAPES])
def test_a_commit_and_its_branch_come_back_and_can_be_undone(cordon, shape):
    setup, folder = SHAPES[shape]
    host(cordon, setup)
    look = f"cd {folder}; git status -sb; git log --format='%an <%ae> %s'; git fsck --no-dangling"
    before = host(cordon, look)
    assert job(cordon, COMMIT, folder=folder) == ""
    after = host(cordon, look)
    assert after.splitlines()[:2] == ["## work", 'Ann "A" Lee <ann@example.com> second']
    assert host(cordon, f"git -C {folder} show --format= --name-only").count("\n") == 2
    assert cordon("undo").returncode == 0 and host(cordon, look) == before
    assert cordon("apply").returncode == 0 and host(cordon, look) == after


def test_git_has_only_the_name_of_the_callers_settings(cordon):
    host(cordon, f"""git config --global credential.helper store
        git config --global 'includeIf.gitdir:{cordon.folder}/main/.path' ~/work.gitconfig
        git config -f ~/work.gitconfig user.email ann@work.example.com""")
    settings = job(cordon, "git config -l", folder="main")
    assert "user.email=ann@work.example.com" in settings
    assert "credential" not in settings and "includeif" not in settings


def test_settings_with_a_token_reach_git_without_it(cordon):
    host(cordon, f"""cd main; git remote add origin https://x:{fake_token()}@example.com/a.git
        git config http.extraheader 'AUTHORIZATION: basic {fake_token()}'""")
    settings = (cordon.folder / "main/.git/config").read_text()
    seen = job(cordon, "cat .git/config; git remote get-url origin; echo 2 > a; git commit -qam x",
               folder="main")
    assert fake_token() not in seen and seen.endswith("\nhttps://example.com/a.git\n")
    assert (cordon.folder / "main/.git/config").read_text() == settings


@pytest.mark.parametrize("folder", ["main", "linked"])
def test_a_hook_is_held_with_all_the_rest(cordon, folder):
    host(cordon, "git -C main worktree add -q ../linked")
    before = snapshot(cordon.folder)
    result = cordon.sh('echo true > "$(git rev-parse --git-path hooks)/pre-commit"; touch b',
                       f"--project={folder}")
    assert result.returncode == 123 and ".git/hooks/pre-commit (autorun" in only_line(result)
    assert snapshot(cordon.folder) == before


def test_other_worktrees_are_unseen_and_untouched(cordon):
    host(cordon, "cd main; git worktree add -q ../linked; git worktree add -q ../other; touch mine")
    script = "ls ../main ..; git worktree prune; ! rm .git 2> /dev/null"
    assert job(cordon, script, folder="linked") == "..:\nlinked\nmain\n\n../main:\n"
    assert granted(cordon, "repository") == [str(cordon.folder / "main/.git")]
    for place in "HEAD", "worktrees/other/HEAD", "worktrees/other/MERGE_HEAD":
        result = cordon.sh(f"echo 'ref: refs/heads/x' > ../main/.git/{place}", "--project=linked")
        assert "belongs to another work tree" in only_line(result)
        assert cordon("apply").returncode == 1
    assert host(cordon, "git -C other status -sb; git -C main status -sb") \
        == "## other\n## main\n?? mine\n"


def test_around_a_subfolder_only_tracked_files_show_and_their_changes_are_held(cordon):
    host(cordon, "cd main; mkdir private; touch private/plan lib/draft app/new")
    assert job(cordon, "cd ..; ls . lib app", folder="main/app").split() \
        == ".: a app lib app: a lib new lib: b".split()
    result = cordon.sh("echo 2 > ../a", "--project=main/app")
    assert result.returncode == 123 and "outside the project's folder" in only_line(result)
    assert cordon("apply").returncode == 1 and host(cordon, "cat main/a") == "1\n"


def test_a_repository_that_does_not_track_the_folder_is_not_granted(cordon):
    host(cordon, "mkdir main/untracked")
    assert job(cordon, "ls -A ..", folder="main/untracked") == "untracked\n"


@pytest.mark.parametrize("named", [".git", ".git/worktrees/linked"])
def test_a_strangers_git_file_cannot_name_another_repository(cordon, named):
    host(cordon, f"""git -C main worktree add -q ../linked; mkdir download
        echo 'gitdir: ../main/{named}' > download/.git; git -C download log""")
    result = cordon.sh("git log", "--project=download")
    assert (result.returncode, result.stdout) == (125, "")
    assert "does not name it back" in said(result)[0]


def test_a_git_folder_of_another_name_is_judged_as_one(cordon):
    host(cordon, "git -C main init -q --separate-git-dir=.repo")
    result = cordon.sh("mkdir .repo/rebase-merge; cd .repo/rebase-merge; "
                       "echo exec true > git-rebase-todo", "--project=main")
    assert result.returncode == 123 and "git-rebase-todo (autorun" in only_line(result)


def test_settings_that_git_cannot_read_are_refused_with_its_reason(cordon):
    host(cordon, "echo '[broken' >> main/.git/config")
    assert "bad config line" in only_line(cordon.sh("true", "--project=main"))


@pytest.mark.slow
def test_settings_that_git_would_wait_on_are_refused(cordon):
    host(cordon, "mkfifo main/.git/pipe; git -C main config include.path pipe")
    assert "does not finish reading" in only_line(cordon.sh("true", "--project=main"))


@pytest.mark.everywhere
def test_a_commit_keeps_a_tracked_credential_file(cordon):
    host(cordon, "cd main; echo PORT=1 > .env; git add .; git commit -qm env; echo A=b > .env.x")
    result = cordon.sh("cat .env*; echo 2 >> a; git commit -qam second", "--project=main")
    assert (result.returncode, result.stdout) == (0, "PORT=1\n")
    assert host(cordon, "git -C main show --name-only --format=") == "a\n"


@pytest.mark.parametrize("folder", ["main", "linked"])
def test_with_the_callers_edits_it_is_hidden_and_its_removal_is_held(cordon, folder):
    host(cordon, f"""cd main; echo PORT=1 > .env; git add .; git commit -qm env
        git worktree add -q ../linked; echo KEY=mine >> ../{folder}/.env""")
    project = f"--project={folder}"
    assert cordon.sh("test ! -e .env && echo 2 >> a && git commit -qm 2 a", project).returncode == 0
    result = cordon.sh("echo 3 >> a; git commit -qam 3", project)
    assert result.returncode == 123 and "stops tracking .env" in result.stderr
    assert cordon("apply").returncode != 0
    assert host(cordon, f"git -C {folder} log -1 --format=%s") == "2\n"
    assert cordon("apply", "--allow-output=overwrite").returncode == 0


def test_tar_finds_nothing_changing(cordon):
    assert cordon.sh("tar cf /tmp/all.tar .", "--project=main").returncode == 0


def test_a_subfolders_session_gives_its_work_back_in_place(cordon):
    with session_of(cordon, "--project=main/app") as session:
        session.sh("echo 2 > a")
        assert session("get", ".", "main/app").returncode == 0
        assert host(cordon, "git -C main status -s") == " M app/a\n"


@pytest.mark.parametrize("pack", ["true", "git repack -qd"])
def test_an_undo_leaves_the_commits_that_a_new_branch_needs(cordon, pack):
    job(cordon, f"echo 2 > a; git commit -qam second; {pack}", folder="main")
    host(cordon, "git -C main branch kept")
    main = {"cwd": cordon.folder / "main"}
    assert cordon("undo", **main).returncode == 0
    assert host(cordon, "cd main; git fsck --no-dangling; git show HEAD:a kept:a") == "1\n2\n"
    result = cordon("apply", **main)
    assert result.returncode == 0, result.stderr
    assert host(cordon, "cd main; git fsck --no-dangling; git show HEAD:a") == "2\n"


def test_a_repository_that_a_job_made_is_undone_whole(cordon):
    job(cordon, "git init -q new; git -C new commit -qm one --allow-empty", folder="main")
    assert cordon("undo", cwd=cordon.folder / "main").returncode == 0
    assert not (cordon.folder / "main/new").exists()


@pytest.mark.everywhere
@pytest.mark.parametrize("setup", [
    "mkdir -p ~/.config/git; cp ignore attributes ~/.config/git",
    "cp ignore attributes ~; git config --global core.excludesFile '~/ignore'; "
    "git config --global core.attributesFile ~/attributes"])
def test_a_commit_has_what_it_would_have_outside(cordon, setup):
    cordon.write("ignore", "*.private\r\n")
    cordon.write("attributes", "*.book filter=no.outputs\n")
    host(cordon, f"""{setup}; git config --global core.autocrlf input
        git config --global filter.no.outputs.clean '"./strip" -- %f'""")
    cordon.write("main/strip", "#!/bin/sh\nsed /output/d\n", 0o755)
    host(cordon, "cd main; git add strip; git commit -qm strip")
    job(cordon, r"touch notes.private; printf 'cell\r\noutput\n' > a.book; git add -A; "
                "git commit -qm second", folder="main")
    assert host(cordon, "cd main; git show --format= --name-only; git show HEAD:a.book | od -An -c"
                ).split() == ["a.book", *"cell", r"\n"]


def test_a_filter_that_may_have_a_password_fails_and_a_repository_cannot_name_a_list(cordon):
    cordon.write("../home/diary", "canary\n")
    host(cordon, """git config --global filter.up.clean 'gpg --passphrase canary -c'
        git config --global filter.up.smudge 'KEY=canary cat'
        git -C main config core.excludesFile ~/diary
        echo '* filter=up' > main/.gitattributes""")
    result = cordon.sh("cat /etc/git*; echo 2 > a; git add a", "--project=main")
    assert result.returncode == 128 and "filter" in result.stderr
    assert "required" in result.stdout and "canary" not in result.stdout


@pytest.mark.everywhere
def test_git_finds_a_clean_tree_clean_without_a_refresh(cordon):
    host(cordon, "cd main; touch -d 2020-01-01 $(git ls-files); git status")
    assert job(cordon, "git diff-index HEAD; git diff-files", folder="main") == ""


def test_the_repositorys_line_endings_count_when_its_settings_are_shortened(cordon):
    host(cordon, f"""git config --global core.autocrlf input; cd main
        git config core.autocrlf false; git remote add up https://me:{fake_token()}@git.test/a""")
    assert job(cordon, "git config core.autocrlf", folder="main") == "false\n"


def test_a_tracked_file_that_cannot_be_reached_holds_no_index_that_keeps_it(cordon):
    host(cordon, "chmod 0 main/app")
    job(cordon, "touch new; git add new", folder="main")
    assert host(cordon, "chmod 755 main/app; git -C main status -s") == "A  new\n"


def test_a_folder_that_is_no_repository_needs_no_settings(cordon):
    host(cordon, "mkdir plain; echo '[broken' >> ~/.gitconfig")
    assert cordon.sh("echo 1 > a", "--project=plain").returncode == 0


def test_a_subfolder_is_where_files_and_caches_go(cordon):
    line = text_of(sh("cat c", files={"c": "the line's"}))
    assert results_in(cordon("batch", "-", "--project=main/app", input=line).stdout)[0]["stdout"] \
        == "the line's"
    job(cordon, "echo > target/x", "--cache=build:target", folder="main/app")
    with serving(cordon, "--project=main/app") as client:
        assert client.ok("run_code", language="python", code="import b; print(b.N)",
                         files={"b.py": "N = 7"}).facts["stdout"] == "7\n"
        box = client.sandbox()
        client.ok("file_write", **box, path="new", content="text")
        assert client.ok("file_read", **box, path="new").text == "text"
        client.ok("sandbox_destroy", **box)
    assert host(cordon, "git -C main status -s") == "?? app/new\n"


def test_a_file_that_is_put_over_a_projects_is_an_edit(cordon):
    cordon.write("a", "put\n")
    with session_of(cordon, "--project=main") as session:
        assert session("put", "a").returncode == session("stop").returncode == 0
    assert (cordon.folder / "main/a").read_text() == "put\n"
