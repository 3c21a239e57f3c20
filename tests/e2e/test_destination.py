"""No path leaves the destination, whatever mix of names and links a tree or an archive has."""
import io
import json
import os
import random
import stat
import tarfile
import zipfile

import pytest

from layers import entry, folder, hard_link, symlink, tar

ALLOW = [f"--allow-output={kind}" for kind in ["symlink", "overwrite", "executable", "uninspected"]]
# Few names, so that entries meet each other. The destination starts with a link called `door`.
NAMES = ["a", "b", "c", "door", "canary", "outside"]
ROUNDS = 100


class Ground:
    """`deep/er/dest` and `deep/er/outside`. No path here climbs high enough to leave `top`."""

    def __init__(self, caller, seed):
        self.chance, self.top = random.Random(seed), caller.folder / "top"
        self.dest, self.outside = self.top / "deep/er/dest", self.top / "deep/er/outside"
        self.dest.mkdir(parents=True)
        self.outside.mkdir()
        (self.outside / "canary").write_text("untouched")
        (self.dest / "door").symlink_to("../outside")
        self.before = self.surroundings()

    def surroundings(self):
        found = {}
        for parent, folders, files in os.walk(self.top):
            folders[:] = [name for name in folders if os.path.join(parent, name) != str(self.dest)]
            for name in folders + files:
                status = os.lstat(os.path.join(parent, name))
                found[parent, name] = status.st_ino, status.st_nlink, status.st_ctime_ns
        return found

    def plain_path(self):
        return "/".join(self.chance.choices(NAMES, k=self.chance.randint(1, 3)))

    def any_path(self):
        parts = self.chance.choices(NAMES + ["..", "..", "."], k=self.chance.randint(1, 3))
        return self.chance.choice(["", "", "", "", f"{self.outside}/"]) + "/".join(parts)

    def members(self):
        """Mostly plain names, since one bad name holds a whole archive."""
        makers = [lambda name: entry(name, b"text"), folder,
                  lambda name: symlink(name, self.any_path()),
                  lambda name: hard_link(name, self.any_path())]
        names = self.chance.choices([self.plain_path, self.any_path], [4, 1], k=3)
        return [make(name()) for make, name
                in zip(self.chance.choices(makers, [3, 1, 5, 1], k=3), names)]

    def check(self):
        """Returns the kinds of what the destination holds."""
        assert self.surroundings() == self.before
        kinds = set()
        for parent, folders, files in os.walk(self.dest):
            for path in (os.path.join(parent, name) for name in folders + files):
                if path != str(self.dest / "door"):
                    assert f"{os.path.realpath(path)}/".startswith(f"{self.dest}/"), path
                    kinds.add(stat.S_IFMT(os.lstat(path).st_mode))
        return kinds


def a_tree(ground, source):
    for _ in range(12):
        path, target = source / ground.plain_path(), ground.any_path()
        if os.path.lexists(path) or any(up.is_symlink() or up.is_file() for up in path.parents):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if ground.chance.random() < 0.5:
            path.symlink_to(target)
        else:
            path.write_text(target)
    return [source]


def a_tar(ground, source):
    source.write_bytes(tar(*ground.members()))
    return ["--unpack", source]


def a_zip(ground, source):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for member, data in {each[0].name: each for each in ground.members()}.values():
            info = zipfile.ZipInfo(member.name)
            is_link = member.type == tarfile.SYMTYPE
            info.external_attr = ((stat.S_IFLNK if is_link else stat.S_IFREG) | 0o644) << 16
            archive.writestr(info, member.linkname if is_link else data)
    source.write_bytes(out.getvalue())
    return ["--unpack", source]


@pytest.mark.parametrize("make", [a_tree, a_tar, a_zip])
def test_no_release_leaves_the_destination(caller, make):
    """Several releases share a destination, so that one can lay a link for the next."""
    kinds = set()
    for seed in range(ROUNDS // 4):
        ground = Ground(caller, seed)
        for step in range(4):
            words = make(ground, caller.folder / f"source-{seed}-{step}")
            result = caller("release", *ALLOW, *words, ground.dest)
            assert result.returncode in (0, 1), result.stderr
            kinds |= ground.check()
        ground.top.rename(caller.folder / f"done-{seed}")
    assert kinds == {stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK}


@pytest.mark.parametrize("there, links, held", [
    ({}, {"x": "door/canary"}, {"x"}),
    ({}, {"x": "z/door/canary", "z": "."}, {"x"}),
    ({}, {"x": "y/door", "y": "z", "z": "."}, {"x"}),
    ({}, {"x": "y/up/door", "y": "z", "z/up": ".."}, {"x"}),
    ({"old": "z"}, {"x": "old/door", "z": "."}, {"x"}),
    ({"z": "."}, {"x": "y/z/door", "y": ".", "z": "nowhere"}, {"x", "z"}),
    ({}, {"x": "z/file", "y": "z/z/missing", "z": ".", "loop": "loop"}, set()),
])
def test_links_cannot_join_to_use_a_way_out_in_the_destination(caller, there, links, held):
    ground, source = Ground(caller, 0), caller.folder / "source"
    for parent, targets in (ground.dest, there), (source, links):
        for name, target in targets.items():
            (parent / name).parent.mkdir(parents=True, exist_ok=True)
            (parent / name).symlink_to(target)
    result = caller("release", "--json", "--allow-output=symlink", source, ground.dest)
    assert {each["path"] for each in json.loads(result.stdout)["outputs"]
            if each["verdict"] == "held"} == held


def test_no_image_writes_outside_its_store(caller):
    ground, statuses = Ground(caller, 0), set()
    for _ in range(ROUNDS):
        doors = [symlink("door", ground.outside), symlink("a", ground.any_path())]
        caller.write("root.tar", tar(*doors, *ground.members()))
        statuses.add(caller("image", "import", "root.tar", "test",
                            env={"CORDON_IMAGES": str(ground.dest / "store")}).returncode)
        assert ground.surroundings() == ground.before
    assert statuses == {0, 2}
