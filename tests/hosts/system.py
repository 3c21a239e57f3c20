"""Another Linux system in a folder, with a copy of this source tree in /cordon."""
import json
import re
import subprocess

from guest.image import AS_ROOT, output
from harness import PATH, ROOT

# These need a cgroup.
UNPROVABLE = {"cgroup-limits", "memory-cap", "cpus"}
KERNELS_FOLDERS = "--dev-bind /dev /dev --bind /proc /proc --bind /sys /sys".split()
# Debugging information costs a fifth of the build's time, and changes no warning.
ENVIRONMENT = {"PATH": PATH, "HOME": "/root", "LANG": "C.UTF-8", "CORDON_VM_ACCEL": "tcg",
               "CFLAGS": "-g0", "WERROR": "true", "DEBIAN_FRONTEND": "noninteractive"}
# They use every library, and each helper that loads one.
LIBRARY_TESTS = " ".join(f"tests/e2e/test_{name}.py" for name in (
    "diff", "gate_active", "gate_archives", "gate_secrets", "secrets_brokered"))
LIBRARY_TEST_PACKAGES = ("cpio curl git iproute2 libcmocka-dev mount openssl p7zip-full procps "
                         "python3-hypothesis python3-jsonschema python3-matplotlib "
                         "python3-openpyxl python3-pandas python3-pytest python3-yaml xz-utils "
                         "zip zstd").split()


class System:
    def __init__(self, folder):
        self.folder, self.environment, self.shared = folder, dict(ENVIRONMENT), []
        output(*AS_ROOT, "mkdir", folder / "cordon")
        self.run("echo '127.0.0.1 localhost' > /etc/hosts")
        output("sh", "-ec", "git ls-files -z -co --exclude-standard | "
               'tar -c --null -T - --ignore-failed-read --mode=a+rX | "$@"', "-",
               *AS_ROOT, "tar", "-xC", folder / "cordon", cwd=ROOT)

    def attempt(self, script):
        """As root. Not by chroot, since the kernel gives such a process no user namespace."""
        shared = [word for path in self.shared for word in ("--ro-bind", path, path)]
        return subprocess.run(
            [*AS_ROOT, "bwrap", "--bind", self.folder, "/", *KERNELS_FOLDERS, *shared,
             "--cap-add", "ALL", "--die-with-parent", "--chdir", "/cordon", "env", "-i",
             *(f"{name}={value}" for name, value in self.environment.items()), "sh", "-ec", script],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            timeout=3600)

    def run(self, script):
        done = self.attempt(script)
        assert done.returncode == 0, done.stdout[-6000:]
        return done.stdout

    def add_release(self, release):
        self.run(f"sed 's/ [a-z]* main$/ {release} main/' /etc/apt/sources.list "
                 f"> /etc/apt/sources.list.d/{release}.list; apt-get -q update")

    def assert_demo_runs(self):
        printed = self.run("make demo")
        assert "region,revenue" in printed
        assert len(re.findall(r"^  pass +\S+", printed, re.M)) > 100
        unproved = re.findall(r"^  (?:fail|unknown) +(\S+) +(.*)", printed, re.M)
        assert dict(unproved).keys() <= UNPROVABLE, unproved

    def assert_libraries_work(self, pytest="python3 -m pytest"):
        self.run("meson setup --reconfigure build; meson test -C build --print-errorlogs")
        printed = self.run(f"{pytest} --caller=user {LIBRARY_TESTS}")
        assert int(re.search(r"(\d+) passed", printed)[1]) > 100


def assert_verified(report):
    """`report` is the JSON of `cordon verify`."""
    checks = json.loads(report)["checks"]
    unproved = {check["id"]: check["observed"] for check in checks
                if check["verdict"] not in ("pass", "waived") and check["id"] not in UNPROVABLE}
    assert unproved == {} and len(checks) > 100, unproved
