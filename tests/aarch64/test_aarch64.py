"""The cross build's unit tests, and jobs and verify from its archive, in an emulated machine.

qemu-user will not do, as it has neither openat2 nor seccomp.
"""
import base64
import json
import pathlib
import re
import shutil

import pytest

from guest.image import output
from harness import ROOT

BUILD, SYSROOT = ROOT / "build/aarch64", ROOT / "build/sysroot"
UNIT_TESTS = sorted(path.stem for path in (ROOT / "tests/unit").glob("test_*.c"))
MODULES = ("libcrc32c overlay nfnetlink nf_tables nf_conntrack nf_defrag_ipv4 "
           "nf_defrag_ipv6 nf_nat nft_chain_nat nft_redir").split()


def unpack_kernel(folder):
    own_apt = "-c", SYSROOT / "apt/apt.conf"
    words = output("apt-cache", *own_apt, "depends", "linux-image-cloud-arm64").split()
    output("apt-get", *own_apt, "download", words[words.index("Depends:") + 1], cwd=folder)
    output("dpkg-deb", "-x", next(folder.glob("*.deb")), folder / "kernel")
    return folder / "kernel"


def copy_libraries(root):
    """For the unit tests, in a folder where the archive's programs do not look."""
    folder = root / "usr/lib/tests"
    folder.mkdir(parents=True)
    for library in (SYSROOT / "root").glob("**/lib/aarch64-linux-gnu/*.so.*"):
        if re.search(r"\.so\.\d+(\.0)?$", library.name):
            shutil.copy(library, folder)
    shutil.copy(folder / "ld-linux-aarch64.so.1", root / "usr/lib")


def make_root(root, kernel):
    copy_libraries(root)
    (modules,) = kernel.glob("**/lib/modules/*")
    (root / "usr/lib/modules" / modules.name).mkdir(parents=True)
    for module in modules.rglob("*.ko*"):
        if module.name.split(".")[0] in MODULES:
            shutil.copy(module, root / "usr/lib/modules" / modules.name)
    for name in "usr/bin", "usr/local", "usr/tests", "etc":
        (root / name).mkdir()
    for name in "bin", "lib":
        (root / name).symlink_to(f"usr/{name}")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n"
                                     "tester:x:1000:1000::/home/tester:/bin/sh\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    (root / "etc/group").write_text("root:x:0:\ntester:x:1000:\n")
    shutil.copy(next((SYSROOT / "root").glob("**/bin/busybox")), root / "usr/bin")
    for name in UNIT_TESTS:
        shutil.copy(BUILD / "tests/unit" / name, root / "usr/tests")
    shutil.copy(pathlib.Path(__file__).with_name("init.sh"), root / "init")
    (archive,) = ROOT.glob("build/dist/cordon-*-aarch64.tar.gz")
    output("tar", "-xf", archive, "--strip-components=1", "-C", root / "usr/local")


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """What each step of init.sh gave: its status and its output."""
    folder = tmp_path_factory.mktemp("aarch64")
    kernel = unpack_kernel(folder)
    make_root(folder / "root", kernel)
    output("sh", "-c", "chmod -R go+rX . && find . | cpio -o -H newc -R 0:0 > ../initrd",
           cwd=folder / "root")
    console = output(
        "timeout", "900", "qemu-system-aarch64", "-M", "virt", "-accel", "tcg,thread=single",
        "-cpu", "cortex-a72", "-smp", "2", "-m", "4G", "-nodefaults", "-display", "none",
        "-no-reboot", "-serial", "file:/dev/stdout", "-kernel", next(kernel.glob("boot/vmlinuz-*")),
        "-initrd", folder / "initrd", "-append", "console=ttyAMA0 loglevel=1 panic=-1")
    print(re.sub(r"^STEP .*\n", "", console, flags=re.M))
    return {name: (int(status), base64.b64decode(text).decode())
            for name, status, text in re.findall(r"^STEP (\S+) (\d+) (\S*)", console, re.M)}


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_the_unit_tests_pass(steps, name):
    status, text = steps[f"{name}-root"]
    assert status == 0 and "PASSED" in text, text


@pytest.mark.parametrize("user", ["root", "tester"])
def test_a_job_runs_and_its_archive_passes_the_gate(steps, user):
    assert steps[f"job-{user}"] == (0, "aarch64\nword\nword.tgz\n")


def test_verify_passes(steps):
    status, report = steps["verify-root"]
    checks = json.loads(report)["checks"]
    unproved = [f"{check['id']}: {check['observed']}" for check in checks
                if check["verdict"] != "pass" and check["id"] != "pinned-image"]
    assert not unproved, "\n".join(unproved)
    assert status == 0 and len(checks) > 100
