"""What some tests need and some hosts cannot have. Such a test is skipped, and fails in CI."""
import functools
import os
import shutil
import subprocess

import pytest

import roots
from harness import KERNEL, PATH, ROOT

OLDEST_NODE = 18


def has_program(name):
    return bool(shutil.which(name, path=PATH))


def has_node(oldest=OLDEST_NODE):
    return has_program("node") and oldest <= int(subprocess.check_output(
        ["node", "-p", "parseInt(process.versions.node)"], env={"PATH": PATH}))


def can_bootstrap():
    try:
        return has_program("debootstrap") and bool(roots.release_and_mirror())
    except (RuntimeError, FileNotFoundError):
        return False


# Any other name is that of a program in the system's folders, which a job sees.
SPECIAL = {
    "node": (f"Node.js {OLDEST_NODE} or later", has_node),
    "npm": (f"npm on Node.js {OLDEST_NODE} or later", lambda: has_node() and has_program("npm")),
    "mcp-clients": ("the result of `make mcp-clients`",
                    (ROOT / "build/mcp-clients/installed").exists),
    "dev-tools": ("Node.js 20 or later, and the result of `make dev-tools`",
                  lambda: has_node(20) and (ROOT / "build/dev-tools/installed").exists()),
    "e2b-clients": ("Node.js 20 or later, and the result of `make e2b-clients`",
                    lambda: has_node(20) and (ROOT / "build/e2b-newest/installed").exists()),
    "ipython": ("python3-ipython", lambda: not subprocess.run(
        ["python3", "-c", "import IPython"], env={"PATH": PATH}, capture_output=True).returncode),
    "vm": ("QEMU and the result of `make vm-kernel`",
           lambda: has_program("qemu-system-x86_64") and KERNEL.is_dir()),
    "image": ("the result of `make image`", (ROOT / "build/image").exists),
    "kubernetes": ("the result of `make kubernetes`",
                   (ROOT / "build/kubernetes/installed").exists),
    "gvisor": ("runsc", lambda: has_program("runsc")),
    "debootstrap": ("debootstrap and Debian's apt sources", can_bootstrap),
}


@functools.cache
def lack(name):
    """What is missing, in words; or None."""
    words, is_there = SPECIAL.get(name, (name, lambda: has_program(name)))
    return None if is_there() else words


def missing(what):
    __tracebackhide__ = True
    if os.environ.get("CI"):
        pytest.fail(f"needs {what}, and CI must have it")
    pytest.skip(f"needs {what}")


def need(*names):
    __tracebackhide__ = True
    for what in filter(None, map(lack, names)):
        missing(what)
