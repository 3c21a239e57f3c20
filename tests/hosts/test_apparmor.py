"""cordon's AppArmor profile, in a kernel that enforces it.

Debian 13's AppArmor mediates user namespaces as Ubuntu's does, but not for unconfined programs. So
the users' shells get a profile that denies them, and a file stands in for Ubuntu's setting."""
import json
import platform
import shlex

import pytest

from guest import boot
from harness import ROOT

LABEL = "cat /proc/self/attr/apparmor/current"
RESTRICT = """
mkdir /run/proc; mount -t proc proc /run/proc; mount -t tmpfs -o mode=755 none /proc/sys/kernel
ln -s /run/proc/sys/kernel/* /proc/sys/kernel
echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
echo 'abi <abi/4.0>, profile restricted flags=(attach_disconnected) {
    capability, network, unix, signal, ptrace, dbus, mount, umount, pivot_root, change_profile,
    /{,**} rwlkm, /** pix,
}' | apparmor_parser --replace
echo 'tester ALL=NOPASSWD: ALL' > /etc/sudoers.d/tester
useradd --create-home other; chmod 755 /home/tester"""


class Ubuntu:
    def __init__(self, guest, archive):
        self.root, self.user, self.archive = guest.root, guest.user, archive

    def run(self, script):
        return self.user.run(f"aa-exec -p restricted -- sh -ec {shlex.quote(script)}", 900)

    def run_as_other(self, script):
        return self.root.run("cd /; setpriv --reuid other --regid other --clear-groups "
                             "env HOME=/home/other aa-exec -p restricted -- "
                             f"sh -c {shlex.quote(script)}", 300)

    def unpack(self, folder):
        folder = shlex.quote(folder)
        self.user.output(f"mkdir -p {folder}; cd {folder}; tar -xf {self.archive} --strip 1")
        return f"{folder}/bin/cordon"

    def answer(self, keys, command):
        return self.run(f"printf '{keys}' | script -qec {shlex.quote(command)} /dev/null")

    def profiles(self):
        return self.root.output("ls /etc/apparmor.d | grep ^cordon || true").split()


@pytest.fixture(scope="module")
def ubuntu():
    (archive,) = (path.relative_to(ROOT)
                  for path in ROOT.glob(f"build/dist/cordon-*-{platform.machine()}.tar.gz"))
    with boot(packages=["apparmor", "runsc", "sudo"], release="trixie", cpus=2,
              more_files=[str(archive), "tools/with-namespaces", "packaging"]) as guest:
        guest.root.output(RESTRICT)
        yield Ubuntu(guest, f"/opt/cordon/{archive}")


@pytest.fixture(scope="module")
def cordon(ubuntu):
    """A copy that has been set up."""
    program = ubuntu.unpack("/home/tester/ready")
    assert ubuntu.run(f"{program} setup").returncode == 0
    return program


def test_the_first_command_asks_once_and_ends_with_a_job_running(ubuntu):
    before = ubuntu.profiles()
    program = ubuntu.unpack('/home/tester/a b,[é]{*}"@{HOME}\\')
    job = f"{program} run -- echo it ran"
    unasked = ubuntu.run(job)
    assert unasked.returncode == 125 and unasked.stderr.endswith("/bin/cordon' setup\n")
    assert ubuntu.answer("n\\n", job).returncode == 125 and ubuntu.profiles() == before
    first = ubuntu.answer("\\n", job)
    assert first.returncode == 0 and "sudo is needed once" in first.stdout
    assert "it ran" in first.stdout
    second = ubuntu.answer("", job).stdout
    assert "it ran" in second and "cordon:" not in second
    assert ubuntu.run("unshare --user true").returncode != 0
    assert ubuntu.run(f"{program} setup --undo").returncode == 0
    assert ubuntu.run(job).returncode == 125 and ubuntu.profiles() == before


def test_no_program_of_the_callers_gets_the_profile(ubuntu, cordon):
    ubuntu.root.output(f"""cat > /usr/local/bin/npm <<END
#!/bin/sh
{LABEL} > /home/other/by-npm
END
chmod +x /usr/local/bin/npm""")
    runner = shlex.quote(f"{LABEL} > /home/other/by-runner; {{}}")
    ubuntu.run_as_other(f"{cordon} verify --only host-file --runner {runner}")
    ubuntu.run_as_other(f"{cordon} run --allow-registry npm -- true")
    labels = ubuntu.root.output("cat /home/other/by-runner /home/other/by-npm")
    assert labels.split() == ["unconfined"] * 2
    assert ubuntu.run_as_other(f"{cordon} run -- {LABEL}").stdout == "unconfined\n"
    assert ubuntu.run(f"{cordon} run -- sh -c 'unshare --user true || echo no'").stdout == "no\n"


def test_gvisor_keeps_the_profile_for_runsc(ubuntu, cordon):
    script = f"""id=$({cordon} session start --isolation gvisor)
        cat /proc/$(pgrep -o -x cordon-bridge)/attr/apparmor/current
        {cordon} session exec $id -- echo ran; {cordon} session stop $id"""
    done = ubuntu.run(script)
    assert done.stdout.startswith("cordon-") and done.stdout.endswith("ran\n"), done.stderr


def test_verify_holds(ubuntu, cordon):
    report = json.loads(ubuntu.run(f"{cordon} verify --json").stdout)
    assert [(check["id"], check["observed"]) for check in report["checks"]
            if check["verdict"] not in ("pass", "waived")] == []


def test_another_user_cannot_take_over_a_path_in_tmp(ubuntu):
    program = ubuntu.unpack("/tmp/shared")
    assert ubuntu.run(f"{program} setup; {program} run -- true; rm -r /tmp/shared").returncode == 0
    planted = ubuntu.run_as_other(f"mkdir -p /tmp/shared/bin; cp /bin/cat {program}; "
                                  f"{program} /proc/self/attr/apparmor/current")
    assert planted.stdout.startswith("restricted")


def test_a_copy_that_every_user_can_write_gets_no_profile(ubuntu):
    program = ubuntu.unpack("/home/tester/open")
    done = ubuntu.run(f"chmod o+w /home/tester/open/libexec/cordon; {program} setup")
    assert done.returncode == 1 and "every user can write" in done.stderr


def test_the_installed_profile_loads_and_attaches(ubuntu):
    ubuntu.root.output(f"""tar -xf {ubuntu.archive} -C /usr --strip-components 1 --no-overwrite-dir
        sed 's|@PROGRAM@|/usr/bin/cordon|' /opt/cordon/packaging/apparmor.in > /tmp/profile
        apparmor_parser --replace /tmp/profile""")
    assert ubuntu.run(f"/usr/bin/cordon run -- {LABEL}").stdout == "unconfined\n"


def test_the_tests_get_namespaces_for_as_long_as_they_run(ubuntu):
    done = ubuntu.run("/opt/cordon/tools/with-namespaces unshare --map-root-user --net id -u")
    assert done.stdout == "0\n", done.stderr
    assert "tests-of" not in ubuntu.root.output("cat /sys/kernel/security/apparmor/profiles")
