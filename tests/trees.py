"""Random trees, random edits to them, and what a tree holds."""
import json
import os
import random
import stat

# Few names, so that edits meet each other.
NAMES = ["a", "b", "c", "a-b", "d e", "é", os.fsdecode(b"\xe9")]
FILE_MODES = [0o644, 0o644, 0o644, 0o600, 0o664, 0o755, 0o700, 0o444]
FOLDER_MODES = [0o755, 0o755, 0o700, 0o775]
CONTENTS = [b"", b"one\n", b"one\ntwo\nthree\n", b"no newline", b"crlf\r\n", b"\0\1\2binary",
            b"\x1b[2Jcontrol\n", b"caf\xe9\n", b"x" * 70000 + b"\0" * 140000]

# Runs both in a job and outside one. An edit that cannot be made is skipped in both.
EDITOR = """
import json, os, shutil, sys
os.umask(0o022)
for verb, path, other, number, time in json.loads(sys.argv[1]):
    try:
        if any(map(os.path.islink, [os.path.dirname(path), path.split("/")[0]])):
            continue
        if verb in ("write", "append", "chmod", "touch") and os.path.islink(path):
            continue
        if verb == "write" or verb == "append":
            with open(path, verb[0] + "b") as file:
                file.write(bytes.fromhex(other) * number)
        elif verb == "delete":
            shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) \\
                else os.unlink(path)
        elif verb == "rename" and not any(map(os.path.islink,
                                              [os.path.dirname(other), other.split("/")[0]])):
            os.rename(path, other)
        elif verb == "mkdir":
            os.mkdir(path)
        elif verb == "link":
            os.symlink(other, path)
        elif verb == "chmod":
            os.chmod(path, number[os.path.isdir(path)])
        if verb in ("write", "append", "touch", "link") and not os.path.isdir(path) \\
                or verb == "link":
            os.utime(path, ns=(time, time), follow_symlinks=False)
    except OSError:
        pass
"""


def snapshot(folder, times=True):
    """{path: (mode, bytes or target, time)}. A folder's own time is left out."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (os.path.join(parent, name) for name in folders + files):
            status = os.lstat(path)
            content = None
            if stat.S_ISLNK(status.st_mode):
                content = os.readlink(path)
            elif stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    content = file.read()
            time = status.st_mtime_ns if times and content is not None else None
            found[os.path.relpath(path, folder)] = oct(status.st_mode), content, time
    return found


class Edits:
    def __init__(self, seed, file_modes=FILE_MODES):
        self.chance, self.file_modes = random.Random(seed), file_modes

    def path(self):
        return "/".join(self.chance.choices(NAMES[:self.chance.choice([3, 3, 7])],
                                            k=self.chance.choice([1, 1, 2, 2, 3])))

    def one(self, verb):
        chance, other, number = self.chance, None, None
        if verb in ("write", "append"):
            content = chance.choice(CONTENTS)
            other, number = content[:40].hex(), 1 + len(content) // 40
        elif verb == "rename":
            other = self.path()
        elif verb == "link":
            other = chance.choice(NAMES)
        elif verb == "chmod":
            number = chance.choice(self.file_modes), chance.choice(FOLDER_MODES)
        return verb, self.path(), other, number, chance.randrange(10 ** 18, 17 * 10 ** 17)

    def command(self, count, **weights):
        verbs = self.chance.choices(list(weights), list(weights.values()), k=count)
        return ["python3", "-c", EDITOR, json.dumps([self.one(verb) for verb in verbs])]

    def growing(self):
        return self.command(90, mkdir=5, write=6, link=1, chmod=3)

    def changing(self):
        return self.command(40, mkdir=3, write=5, append=3, link=1, chmod=3, touch=1, delete=3,
                            rename=6)
