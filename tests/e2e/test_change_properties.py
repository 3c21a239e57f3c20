"""Applying random edits to a random tree equals making them with no sandbox, undoing them restores
every byte, mode and time, and neither is left half done by a kill or a full disk.

CHANGE_SEEDS is how many trees to try, and CHANGE_SEED the first.
"""
import errno
import os
import random
import shutil

import pytest

from faults import KILL, Trial
from trees import FILE_MODES, Edits, snapshot

FIRST = int(os.environ.get("CHANGE_SEED", "0"))
IN_PLACE = ["--in=.", "--out=.", "--allow-output=executable", "--allow-output=symlink"]
WRITING = {"renameat", "renameat2", "unlinkat", "mkdirat", "symlinkat", "linkat", "mknodat",
           "write", "fchmod", "chmod", "fchownat", "utimensat", "fsync", "fdatasync", "pwrite64"}


def seeds(usual):
    return range(FIRST, FIRST + int(os.environ.get("CHANGE_SEEDS", usual)))


class Case:
    """A tree in `folder`, what it holds `before`, and what the edits make of it, `after`."""

    def __init__(self, cordon, seed):
        # Root may write to a read-only file, so its job gets a writable copy and sees that mode.
        edits = Edits(seed, [mode for mode in FILE_MODES if mode & 0o200 or not cordon.is_root])
        self.cordon, self.folder = cordon, cordon.folder / str(seed)
        self.control, self.edit = cordon.folder / f"{seed}-bare", edits.changing()
        grow = edits.growing()
        for folder in self.folder, self.control:
            folder.mkdir()
            assert cordon.bare(*grow, cwd=cordon.own(folder)).returncode == 0
        self.before = snapshot(self.folder)
        assert cordon.bare(*self.edit, cwd=self.control).returncode == 0
        self.after = snapshot(self.control)
        assert self.before != self.after

    def __call__(self, *words, **options):
        return self.cordon(*words, cwd=self.folder, **options)

    def succeeds(self, *words):
        result = self(*words)
        assert result.returncode == 0, result.stderr
        return snapshot(self.folder)

    def watched(self, words, fault=(None, None)):
        uid = self.cordon.uid
        become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"] if uid else []
        return Trial(fault).run([*become, "env", "-C", str(self.folder),
                                 *self.cordon.command(*words)], self.cordon.env)


def as_git_sees(tree):
    return {path: (int(mode, 8) & 0o170100, content)
            for path, (mode, content, _) in tree.items() if content is not None}


@pytest.mark.everywhere
@pytest.mark.parametrize("flags", [IN_PLACE, ["--project=."]], ids=["copy", "project"])
def test_applying_equals_no_sandbox_and_undoing_restores_all(cordon, flags):
    for seed in seeds({"native": 12, "gvisor": 3, "vm": 1}[cordon.isolation]):
        case = Case(cordon, seed)
        assert case.succeeds("run", *flags, "--", *case.edit) == case.after, seed
        assert case.succeeds("undo") == case.before, seed
        assert case.succeeds("apply") == case.after, seed
        assert case.succeeds("undo") == case.before, seed


def test_git_applies_the_diff_to_the_same_end(caller):
    for seed in seeds(20):
        case = Case(caller, seed)
        shutil.rmtree(case.control)
        shutil.copytree(case.folder, case.control, symlinks=True)
        case.succeeds("run", *IN_PLACE, "--", *case.edit)
        patch = case("diff", text=False).stdout
        assert not any(byte < 32 and byte not in b"\t\r\n" for byte in patch), seed
        # git removes no folder that was empty already, and then cannot give its name to a file.
        caller.bare("find", ".", "-mindepth", "1", "-type", "d", "-empty", "-delete",
                    cwd=case.control)
        applied = caller.bare("git", "apply", "--allow-empty", input=patch, text=False,
                              cwd=case.control)
        assert applied.returncode == 0, (seed, applied.stderr, patch)
        assert as_git_sees(snapshot(case.control)) == as_git_sees(case.after), seed


def writing_calls(trial):
    """From the first call that concerns the destination."""
    calls = [call for call in trial.calls if call.program == "cordon"]
    first = next(at for at, call in enumerate(calls) if call.name == "mknodat")
    return [call for call in calls[first:] if call.name in WRITING]


@pytest.mark.parametrize("way", [KILL, errno.ENOSPC], ids=["kill", "full-disk"])
def test_an_apply_or_an_undo_that_is_cut_short_loses_nothing(cordon, way):
    rolled_back = 0
    for seed in seeds(4):
        case, chance = Case(cordon, seed), random.Random(seed)
        case.succeeds("run", *IN_PLACE, "--", *case.edit)
        calls = {verb: writing_calls(case.watched([verb])) for verb in ("undo", "apply")}
        for verb, start, end in [("undo", case.after, case.before),
                                 ("apply", case.before, case.after)] * 6:
            fault = chance.choice(calls[verb]), way
            trial = case.watched([verb], fault)
            mended = case("changes")
            rolled_back += "rolled back" in mended.stderr or trial.status == 2
            assert snapshot(case.folder) in (start, end), (seed, verb, fault, trial.output)
            if snapshot(case.folder) == start:
                assert trial.status != 0
                assert case.succeeds(verb) == end, (seed, verb, fault)
    assert rolled_back > 10


def test_a_job_that_is_killed_while_its_changes_are_applied_loses_nothing(cordon):
    rolled_back = 0
    for seed in seeds(3):
        case, chance = Case(cordon, seed), random.Random(seed)
        # It lasts long enough for its work to get a holder, which must not keep it a second time.
        words = ["run", *IN_PLACE, "--", "sh", "-c", 'sleep 0.3; exec "$@"', "sh", *case.edit]
        calls = writing_calls(case.watched(words))
        renames = [call for call in calls if call.name in ("renameat", "symlinkat", "fchmod")]
        for call in chance.sample(renames, 3):
            assert case.succeeds("undo") == case.before
            assert case.watched(words, (call, KILL)).struck
            waits = "its work waits" in case("gc").stdout
            if snapshot(case.folder) != case.after:
                assert snapshot(case.folder) == case.before, (seed, call)
                rolled_back += waits
                assert case.succeeds("apply") == case.after, (seed, call)
    assert rolled_back > 2
