"""A stand-in for Ubuntu 22.04, in which each part is as old as there, or older.

Debian 11 gives Meson, libseccomp, Hyperscan and most libraries. Where its own are too old for
cordon, conda-forge gives them: the compiler with glibc 2.34, OpenSSL, qpdf, expat, and the tests'
Python.
"""
import shutil

import pytest

from guest.image import output
from harness import open_folder
from optional import missing
from system import LIBRARY_TEST_PACKAGES

FROM_CONDA = ("gcc_impl_linux-64=11", "sysroot_linux-64=2.34", "openssl=3.0", "qpdf=10.6.3",
              "expat=2.4.7", "python=3.10", "pytest=6.2", "jsonschema=3.2", "hypothesis", "pyyaml",
              "matplotlib-base", "openpyxl", "pandas")


@pytest.fixture(scope="module")
def conda():
    if not shutil.which("micromamba"):
        missing("micromamba")
    folder = open_folder()
    prefix = folder / "env"
    output("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *FROM_CONDA)
    # These would add an rpath to every program, and a static one crashes with that.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.unlink()
    for file in prefix.glob("lib/pkgconfig/*.pc"):
        if file.stem not in ("expat", "libcrypto", "libjpeg", "libqpdf", "libssl", "openssl"):
            file.unlink()
    yield prefix
    shutil.rmtree(folder)


def test_it_builds_without_a_warning_and_works(bootstrap, conda):
    old = bootstrap("bullseye", *LIBRARY_TEST_PACKAGES)
    old.run("tools/need build")
    # What is linked against glibc 2.34 needs at least that to run.
    old.add_release("bookworm")
    old.run("apt-get -qy -t bookworm install libc6")
    folders = f"-B{conda}/x86_64-conda-linux-gnu/sysroot/usr/lib64 -B/usr/lib/x86_64-linux-gnu"
    old.shared.append(conda.parent)
    old.run(f"echo {conda}/lib > /etc/ld.so.conf.d/0-conda.conf; ldconfig")
    old.environment.update(
        CC=f"{conda}/bin/x86_64-conda-linux-gnu-gcc", PKG_CONFIG_PATH=f"{conda}/lib/pkgconfig",
        CFLAGS=f"-g0 -idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu {folders}",
        LDFLAGS=folders)
    assert "#define __GLIBC_MINOR__ 34\n" in old.run("$CC $CFLAGS -dM -E -include stdio.h -")
    assert old.run("pkg-config --modversion libseccomp libqpdf").split() == ["2.5.1", "10.6.3"]
    old.assert_demo_runs()
    # This qpdf decrypts with an OpenSSL module, which the confined inspector cannot load. So the
    # gate holds such a PDF. Debian's and Ubuntu's use GnuTLS.
    old.assert_libraries_work(f"{conda}/bin/python3 -m pytest -k 'not an_encrypted_pdf'")
