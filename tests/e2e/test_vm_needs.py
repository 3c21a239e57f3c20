"""What the VM boundary needs of a machine. Nothing here boots; tests/full/test_vm.py does."""
import json
import os
import shutil

import pytest

from harness import KERNEL, PATH, said
from scene import after

pytestmark = pytest.mark.needs("vm")
# This /dev lacks the machine's own KVM, so no test can reach that.
OWN_DEV = ("mkdir -p dev && mount -t tmpfs none dev && for n in null zero full random urandom tty; "
           "do touch dev/$n && mount --bind /dev/$n dev/$n; done && mount --rbind dev /dev")
# The null device stands in for it: closed to strangers as on Debian, where the test can make one.
STAND_IN = OWN_DEV + (" && mknod -m 660 /dev/kvm c 1 3 && chgrp 61235 /dev/kvm" if os.geteuid() == 0
                      else " && touch /dev/kvm && mount --bind /dev/null /dev/kvm")
RUN = ("run", "--isolation=vm", "--", "echo", "ran")


def diagnosis(caller, setup="true", **env):
    report = json.loads(after(setup, caller, "doctor", "--json", **env).stdout)
    return next(check for check in report["checks"] if check["id"] == "vm")


def refusal(caller, setup="true", **env):
    """Why the job was refused, which doctor must say too."""
    found, result = diagnosis(caller, setup, **env), after(setup, caller, *RUN, **env)
    assert (result.returncode, result.stdout) == (125, "")
    assert caller.record()["outcome"]["status"] == "refused"
    assert found["verdict"] == "fail" and found["observed"] in said(result)[0]
    return found["observed"]


def test_doctor_names_the_kernel_and_builds_nothing(caller):
    found = diagnosis(caller)
    assert found["verdict"] == "pass"
    assert next(KERNEL.glob("boot/vmlinuz-*")).name in found["observed"]
    # What runsc says of itself is kept there too.
    assert [path for path in caller.state.glob("vm/*") if "runsc-" not in path.name] == []


def test_a_missing_kernel_is_refused_with_the_way_to_get_one(caller):
    hide = (f"mount -t tmpfs none {os.path.dirname(caller.program)}/kernel && "
            "{ ! test -d /boot || mount -t tmpfs none /boot; }")
    assert "found no kernel" in (reason := refusal(caller, hide)) and "make vm-kernel" in reason


def test_a_missing_qemu_is_refused_and_weakens_no_other_job(caller):
    qemu = shutil.which("qemu-system-x86_64", path=PATH)
    # Any mount beneath /usr costs its overlay, so the control has one too.
    hide, keep = f"mount --bind /dev/null {qemu}", f"mount --bind {qemu} {qemu}"
    assert "install the package qemu-system-x86" in refusal(caller, hide)
    without, usual = after(hide, caller, "doctor"), after(keep, caller, "doctor")
    assert "missing  vm" in without.stdout and without.returncode == 0
    assert without.stdout.splitlines()[-1] == usual.stdout.splitlines()[-1]


@pytest.mark.parametrize("release, reason", [
    (None, "is not a Linux kernel"), ("5.10.0", "cordon needs 5.15"),
    ("6.1.0-x", "has no modules")])
def test_a_named_kernel_that_cannot_serve_is_not_replaced_by_another(caller, release, reason):
    header = bytearray(0x400)
    if release:
        header[0x202:0x206], header[0x20e:0x210] = b"HdrS", b"\0\1"
        header[0x300:0x300] = release.encode()
    assert reason in refusal(caller, CORDON_VM_KERNEL=str(caller.write("vmlinuz", bytes(header))))


def test_a_kernel_without_a_needed_module_is_refused(caller):
    for name in "modules.order", "modules.builtin":
        release = next(KERNEL.glob("**/lib/modules/*")).name
        caller.write(f"k/lib/modules/{release}/{name}", "kernel/other.ko\n")
    kernel = caller.write("k/boot/vmlinuz", next(KERNEL.glob("boot/vmlinuz-*")).read_bytes())
    result = caller(*RUN, env={"CORDON_VM_KERNEL": str(kernel)})
    assert result.returncode == 125 and "lacks the module virtio_mmio" in said(result)[0]
    assert not os.listdir(caller.state / "vm")


@pytest.mark.parametrize("has_kvm, choice, expected", [
    (True, "", "with KVM"), (True, "kvm", "with KVM"), (True, "tcg", "software emulation"),
    (False, "", "software emulation")])
def test_the_accelerator_is_chosen_and_named(caller, has_kvm, choice, expected):
    setup = STAND_IN if has_kvm else OWN_DEV
    assert expected in diagnosis(caller, setup, CORDON_VM_ACCEL=choice)["observed"]


def test_qemu_gets_as_far_as_asking_the_device_and_never_falls_back(caller):
    result = after(STAND_IN, caller, *RUN, CORDON_VM_ACCEL="")
    assert (result.returncode, result.stdout) == (125, "")
    assert "failed to initialize kvm: Inappropriate ioctl for device" in said(result)[0]


def test_a_device_that_qemu_could_not_open_is_not_chosen(caller):
    closed = f"{OWN_DEV} && touch /dev/kvm && chmod {600 if caller.is_root else 0} /dev/kvm"
    assert "software emulation" in diagnosis(caller, closed, CORDON_VM_ACCEL="")["observed"]


def test_an_accelerator_that_cannot_be_had_is_refused(caller):
    assert "CORDON_VM_ACCEL=tcg" in refusal(caller, OWN_DEV, CORDON_VM_ACCEL="kvm")
    assert "it can be kvm or tcg" in refusal(caller, CORDON_VM_ACCEL="fast")
