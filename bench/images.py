"""What an image costs: a job's start on it, and importing it."""
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from timing import BUILD, cordon, interleaved, report


def debian_root() -> str:
    return subprocess.check_output([sys.executable, "-c", "import roots; print(roots.debian())"],
                                   cwd=BUILD.parent / "tests", text=True).strip()


def start_up(root: str) -> None:
    image = subprocess.check_output(cordon("image", "import", root, "debian"), text=True).strip()
    jobs = {"image": cordon("run", "--image", image, "--", "/bin/true"),
            "host": cordon("run", "--", "/bin/true")}
    interleaved(jobs, 20)
    report("start-up on an image, back to back", interleaved(jobs, 1000), "1.0")
    report("start-up on an image, 200 ms apart", interleaved(jobs, 60, lambda: time.sleep(0.2)),
           "1.0")


def importing(root: str, scratch: Path) -> None:
    archive, copy = scratch / "root.tar.gz", scratch / "copy"
    subprocess.run(["tar", "-C", root, "-czf", archive, "."], check=True)

    def clear() -> None:
        shutil.rmtree(copy, ignore_errors=True)
        copy.mkdir()
        os.sync()

    commands = {"cordon": ["/usr/bin/env", f"CORDON_IMAGES={copy}",
                           *cordon("image", "import", str(archive), "debian")],
                "tar, sync": ["/bin/sh", "-c", 'tar -C "$0" -xf "$1" && sync -f "$0"',
                              str(copy), str(archive)]}
    report("importing a root tarball", interleaved(commands, 5, clear))


def main(scratch: Path) -> None:
    root = debian_root()
    start_up(root)
    importing(root, scratch)
