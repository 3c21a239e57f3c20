import contextlib

import pytest

import roots
from guest.image import AS_ROOT, output
from harness import open_folder
from optional import need
from system import System


@pytest.fixture(scope="module")
def bootstrap():
    """bootstrap(release, *packages) is a new Debian, which has this source tree."""
    need("debootstrap", "mmdebstrap", "bwrap")
    with contextlib.ExitStack() as stack:
        def make(release, *packages):
            folder = open_folder()
            stack.callback(output, *AS_ROOT, "rm", "-rf", "--one-file-system", folder)
            roots.minimal(release, folder, "make", *packages)
            return System(folder)

        yield make
