"""What the output gate costs."""
import json
import os
import random
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from timing import cordon, interleaved, report

TREE_FILES, TREE_BYTES = 24_000, 350 << 20
DATA_BYTES = 500_000_000
# The commands hold the odd executable or archive that real sources have, and then exit 1.
STATUSES = (0, 1)


def real_sources() -> list[Path]:
    places = [("/usr/include", "*.h"), ("/usr/include", "*.hpp"), ("/usr/lib/python3", "*.py"),
              ("/usr/share/perl", "*.pm"), ("/usr/lib/node_modules", "*.js")]
    return [path for folder, pattern in places for path in sorted(Path(folder).rglob(pattern))
            if path.is_file() and 0 < path.stat().st_size < 1 << 20]


def make_tree(top: Path) -> None:
    """This machine's own source files, repeated or cut to the stated count and size."""
    sources = real_sources()
    chosen = [sources[number * len(sources) // TREE_FILES] for number in range(TREE_FILES)]
    scale = TREE_BYTES / sum(path.stat().st_size for path in chosen)
    for number, source in enumerate(chosen):
        text = source.read_bytes()
        folder = top / str(number // 1000) / str(number // 20)
        folder.mkdir(parents=True, exist_ok=True)
        repeated = text * (int(scale) + 1)
        (folder / f"{number}-{source.name}").write_bytes(repeated[:int(len(text) * scale)])


def fresh(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.sync()


def against_copy(what: str, source: Path, copy: Path, target: str) -> None:
    by_hand = 'cp -r "$0" "$1" && find "$1" -type f -exec openssl sha256 {} +'
    commands = {"cordon": cordon("release", str(source), str(copy)),
                "cp + sha256": ["/bin/sh", "-c", by_hand, str(source), str(copy)]}
    report(what, interleaved(commands, 5, lambda: fresh(copy), STATUSES), target)


def headers(scratch: Path) -> None:
    against_copy("release of /usr/include", Path("/usr/include"), scratch / "copy", "0.9")


def large_tree(scratch: Path) -> None:
    make_tree(scratch / "tree")
    against_copy("release of 24,000 files, 350M", scratch / "tree", scratch / "copy", "1.25")


def records() -> list[dict[str, object]]:
    """Each has an id that could be base64, and two names that could be a credential's."""
    chance = random.Random(1)
    return [{"id": str(uuid.UUID(int=chance.getrandbits(128))), "key": f"item-{number}",
             "region": chance.choice(["north", "south"]), "score": round(chance.random(), 4),
             "token": chance.choice(["the", "of", "and"]), "note": "a short note"}
            for number in range(10_000)]


def make_data(path: Path, opening: str, block: str, closing: str) -> None:
    with path.open("w") as file:
        file.write(opening)
        for _ in range(DATA_BYTES // len(block)):
            file.write(block)
        file.write(closing)


def one_line(scratch: Path) -> None:
    rows, copy = records(), scratch / "copy"
    sources = {"JSON": scratch / "data.json", "CSV": scratch / "data.csv"}
    make_data(sources["JSON"], "[", json.dumps(rows, separators=(",", ":"))[1:-1] + ",", "{}]")
    make_data(sources["CSV"], ",".join(rows[0]) + "\n",
              "".join(",".join(map(str, row.values())) + "\n" for row in rows), "")
    commands = {name: cordon("release", str(path), str(copy)) for name, path in sources.items()}
    report("release of 500 MB of JSON in one line", interleaved(commands, 3, lambda: fresh(copy)),
           "1.5")


def scaling(scratch: Path) -> None:
    copy, commands = scratch / "copy", {}
    for name, count in ("many", 100_000), ("10,000 files", 10_000):
        source = scratch / f"files-{count}"
        for number in range(count):
            folder = source / str(number // 100)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.txt").write_text(f"line {number}\n")
        commands[name] = cordon("release", str(source), str(copy))
    report("release of 100,000 files", interleaved(commands, 3, lambda: fresh(copy)), "10")


def memory(scratch: Path) -> None:
    source = scratch / "large.csv"
    with source.open("w") as table:
        for block in range(1024):
            table.write(f"{block},north,12.5,a short note\n" * 40_000)
    measure = ("import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
               "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")
    command = cordon("release", str(source), str(scratch / "large"))
    peak = int(subprocess.check_output([sys.executable, "-c", measure, *command]))
    print(f"{'largest process, releasing a 1G table':<44} {peak // 1024} MiB or less; target 256")


def small_output(scratch: Path) -> None:
    job = ["--", "/bin/sh", "-c", "echo done > result.txt"]
    times = interleaved({"out": cordon("run", "--out", str(scratch / "small"), *job),
                         "no --out": cordon("run", *job)}, 200)
    report("a job with one small text output", times, "5 ms more")


def main(scratch: Path) -> None:
    for benchmark in small_output, headers, large_tree, one_line, scaling, memory:
        benchmark(scratch)
