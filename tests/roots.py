"""Debian roots. The small one with python3 and curl is made once, and kept under build/."""
import fcntl
import os
import pathlib
import subprocess

from guest.image import AS_ROOT, ROOT, output

PACKAGES = ("ca-certificates", "curl", "procps", "python3")
CACHE = ROOT / "build/roots"
UNWANTED = ("dev", "usr/share/doc", "usr/share/locale", "usr/share/man", "var/cache/apt",
            "var/lib/apt/lists")


def release_and_mirror() -> list[str]:
    """This machine's own, as its apt has them."""
    lines = output("apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI)",
                   "Created-By: Packages", "Origin: Debian", "Component: main").splitlines()
    for line in lines:
        if "-" not in line.split()[0]:
            return line.split()
    raise RuntimeError("apt knows no Debian release; the image needs one, and apt-get update")


def bootstrap(folder: pathlib.Path) -> None:
    release, mirror = release_and_mirror()
    proxy = output("apt-config", "dump", "--format", "http_proxy=%v%n", "Acquire::http::Proxy")
    output(*AS_ROOT, "rm", "-rf", "--one-file-system", folder)
    # In a mount namespace, so that a run that is cut short leaves no /proc mounted in the folder.
    output(*AS_ROOT, "env", *(line for line in proxy.split() if "://" in line),
           "unshare", "--mount", "debootstrap", "--variant=minbase",
           "--include=" + ",".join(PACKAGES), release, folder, mirror)
    output(*AS_ROOT, "rm", "-rf", *UNWANTED, cwd=folder)
    output(*AS_ROOT, "chmod", "-R", "a+rX", folder)
    output(*AS_ROOT, "chown", "-hR", str(os.geteuid()), folder)


def minimal(release: str, folder: pathlib.Path, *packages: str) -> None:
    """Any release of Debian with little more than apt, from this machine's mirror."""
    settings = output("apt-config", "dump", "Acquire::http::Proxy", "Acquire::https::Proxy",
                      "Acquire::Check-Date", "Acquire::Check-Valid-Until")
    output(*AS_ROOT, "mmdebstrap", "--variant=apt", "--include=" + ",".join(packages),
           "--dpkgopt=force-unsafe-io", "--skip=cleanup/apt/lists",
           *(f"--aptopt={line}" for line in settings.splitlines()),
           release, folder, f"deb {release_and_mirror()[1]} {release} main")


def debian() -> pathlib.Path:
    """The folder. Everybody can read what is in it, but maybe not reach it."""
    folder = CACHE / "+".join(("debian", *PACKAGES))
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            bootstrap(CACHE / "draft")
            (CACHE / "draft").rename(folder)
    return folder


def import_for(cordon, store: pathlib.Path) -> str:
    """Imports it into a new store that is this caller's, and gives NAME@sha256:..."""
    store.mkdir()
    source = store.with_suffix(".source")
    if cordon.uid is not None:
        subprocess.run(["cp", "-a", debian(), source], check=True)
    done = cordon("image", "import", debian() if cordon.uid is None else source, "debian",
                  env={"CORDON_IMAGES": str(cordon.own(store))}, timeout=600)
    subprocess.run(["rm", "-rf", source], check=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
