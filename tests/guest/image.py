"""Builds the guest's kernel, initrd and root disk from apt, once."""
import fcntl
import hashlib
import os
import pathlib
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence

ROOT = pathlib.Path(__file__).resolve().parents[2]
CACHE = ROOT / "build/guest"
SETUP = pathlib.Path(__file__).with_name("setup.sh")
PACKAGES = (
    "bubblewrap", "busybox-static", "dbus", "dbus-user-session", "kmod", "libpam-systemd", "procps",
    "login", "mount", "passwd", "python3", "systemd", "systemd-sysv",
)
# What the build's own programs load. A guest of another release runs the archive's.
LIBRARIES = ("libarchive13", "libmicrohttpd12", "libqpdf29", "libssl3")
UNWANTED = ("/usr/share/doc/*", "/usr/share/locale/*", "/usr/share/man/*")
DISK_SIZE = "12G"
AS_ROOT = () if os.geteuid() == 0 else ("sudo",)


def output(*command: str | pathlib.Path, cwd: pathlib.Path | None = None) -> str:
    environment = {**os.environ, "LC_ALL": "C", "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    done = subprocess.run(command, cwd=cwd, env=environment, text=True, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


def apt_sources(release: str | None) -> list[str]:
    """This machine's own Debian sources, so that the guest's libraries match the build's."""
    lines = output("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main",
                   "Created-By: Packages", "Origin: Debian", "Component: main").splitlines()
    if not lines:
        raise RuntimeError("apt knows no Debian source; the guest needs one, and apt-get update")
    own = min((line.split()[2] for line in lines), key=len)
    return sorted({line.replace(f" {own}", f" {release or own}") for line in lines})


def build(folder: pathlib.Path, packages: Sequence[str], release: str | None) -> None:
    hooks = [
        f"upload {shlex.quote(str(SETUP))} /tmp/setup.sh",
        'chroot "$1" sh /tmp/setup.sh',
        *(f"download /tmp/{name} {shlex.quote(str(folder / name))}"
          for name in ("kernel", "initrd")),
    ]
    proxies = output("apt-config", "dump", "Acquire::http::Proxy", "Acquire::https::Proxy",
                     "Acquire::Check-Date", "Acquire::Check-Valid-Until")
    tree, disk = folder / "tree", folder / "root.ext4"
    disk.touch()
    try:
        output(*AS_ROOT, "mmdebstrap", "--variant=apt", "--include=" + ",".join(packages),
               *(f"--aptopt={line}" for line in proxies.splitlines()),
               *(f"--dpkgopt=path-exclude={pattern}" for pattern in UNWANTED),
               *(f"--customize-hook={hook}" for hook in hooks), "", tree,
               *apt_sources(release))
        output(*AS_ROOT, "mke2fs", "-t", "ext4", "-O", "^has_journal,^metadata_csum",
               "-E", "lazy_itable_init=0", "-d", tree, disk, DISK_SIZE)
    finally:
        output(*AS_ROOT, "rm", "-rf", "--one-file-system", tree)


def prepare(extra_packages: Sequence[str] = (), release: str | None = None) -> pathlib.Path:
    """The folder that holds `kernel`, `initrd` and `root.ext4`."""
    packages = sorted({*PACKAGES, *(() if release else LIBRARIES), *extra_packages})
    recipe = SETUP.read_bytes() + " ".join([DISK_SIZE, release or "", *packages]).encode()
    folder = CACHE / hashlib.sha256(recipe).hexdigest()[:12]
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = pathlib.Path(tempfile.mkdtemp(dir=CACHE))
            try:
                build(draft, packages, release)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder
