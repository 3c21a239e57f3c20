"""cordon as it is installed, from a fresh clone and from the package, used by an ordinary user.

The clone is of HEAD, so it lacks what is not committed.
"""
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness import BUILD, KERNEL, ORDINARY_UID, PATH, ROOT, make_caller, open_folder, said

PREFIX = "opt/my tools"
NEED_CGROUPS = {"cgroup-limits", "memory-cap", "cpus"}
OWN_MOUNTS = ["unshare", "--mount", "--map-current-user", "--keep-caps"]


def output(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if path.is_symlink() or path.is_file()}


def dpkg(root, *words):
    """dpkg on a root of the test's own, whose database knows no other package."""
    for folder in "updates", "info":
        (root / "var/lib/dpkg" / folder).mkdir(parents=True, exist_ok=True)
    output("dpkg", f"--root={root}", "--log=/dev/null", "--force-script-chrootless",
           "--force-depends", "--force-not-root", *words, env={"PATH": PATH})


@pytest.fixture(scope="module")
def products():
    """What a clone installed and packed, as a strict umask leaves it. The clone is gone."""
    folder = open_folder()
    clone = folder / "clone"
    output("git", "clone", "--quiet", ROOT, clone)
    output("make", "install", "deb", f"DESTDIR={folder}/from-clone", f"PREFIX=/{PREFIX}", cwd=clone,
           umask=0o077)
    (package,) = clone.glob("build/deb/*.deb")
    package.rename(folder / "cordon.deb")
    shutil.rmtree(clone)
    dpkg(folder / "from-package", "--install", folder / "cordon.deb")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(params=[f"from-clone/{PREFIX}", "from-package/usr"])
def prefix(request, products):
    return products / request.param


@pytest.fixture
def user(prefix):
    uid = ORDINARY_UID if os.geteuid() == 0 else None
    yield from make_caller(str(prefix / "bin/cordon"), uid, "native")


def test_it_runs_a_job_and_verify(user):
    user.write("word", "installed\n")
    job = user.sh("tar -czf made.tgz word; cat word", "--in=word", "--out=out", "--profile=build")
    assert (job.returncode, job.stdout, said(job)) == (0, "installed\n", [])
    assert os.listdir(user.folder / "out") == ["made.tgz"]
    verify = user("verify", "--json", timeout=300)
    checks = json.loads(verify.stdout)["checks"]
    unproved = {check["id"] for check in checks if check["verdict"] not in ("pass", "waived")}
    has_cgroups = user.records()[0]["limits"]["memory"]["enforced_by"].startswith("cgroup")
    assert unproved <= (set() if has_cgroups else NEED_CGROUPS) and len(checks) > 100
    assert verify.returncode == (1 if unproved else 0)


def test_it_finds_the_helpers_of_sessions_and_gvisor(user):
    session = user("session", "start").stdout.strip()
    try:
        assert user("session", "exec", session, "--", "echo", "kept").stdout == "kept\n"
    finally:
        user("session", "stop", session)
    assert user.sh("ls -d /usr", "--isolation=gvisor").stdout == "/usr\n"


def test_every_helper_is_there_and_every_link_of_the_manual_leads_somewhere(prefix):
    helpers = {path.name for path in BUILD.glob("cordon-*") if path.is_file()}
    assert set(os.listdir(prefix / "libexec/cordon")) == helpers | {"vm-kernel"}
    links = [page.parent / target for page in (prefix / "share/doc/cordon").rglob("*.md")
             for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text())]
    assert len(links) > 50 and [link for link in links if not link.exists()] == []


def test_doctor_says_where_a_kernel_goes_and_finds_it_there(user, prefix):
    def vm_row():
        hide = '{ ! test -d /boot || mount -t tmpfs none /boot; } && exec "$0" doctor --json'
        report = json.loads(user.bare(*OWN_MOUNTS, "sh", "-c", hide, user.program).stdout)
        return next(check for check in report["checks"] if check["id"] == "vm")

    command = shlex.split(re.search("`(.*)`", vm_row()["observed"])[1])
    assert command == [str(prefix / "libexec/cordon/vm-kernel"), str(user.state)]
    user.own(shutil.copytree(KERNEL, user.state / "kernel", symlinks=True).parent)
    assert vm_row()["verdict"] == "pass" and str(user.state / "kernel") in vm_row()["observed"]


def test_the_apparmor_profile_names_the_installed_program(prefix):
    place = "usr" if prefix.name == "usr" else PREFIX
    profile = prefix / "share/cordon/apparmor/cordon"
    assert f'profile cordon "/{place}/bin/cordon" ' in profile.read_text()


def test_the_unit_names_the_installed_program_and_the_api_is_described(prefix):
    place, folder = ("usr", "lib") if prefix.name == "usr" else (PREFIX, "share")
    unit = (prefix / folder / "systemd/user/cordon-serve.service").read_text()
    assert f'\nExecStart="/{place}/bin/cordon" serve ' in unit and "@" not in unit
    assert "/run_code" in json.loads((prefix / "share/cordon/schemas/openapi.json").read_text())[
        "paths"]


def test_the_package_depends_on_what_its_programs_load(products):
    programs = (products / "from-package/usr/libexec/cordon").glob("cordon-*")
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", *programs)))
    depends = re.findall(r"(?:^|, )(\S+)", output("dpkg-deb", "-f", products / "cordon.deb",
                                                  "Depends"))
    given = {os.path.basename(line) for line in output("dpkg-query", "-L", *depends).splitlines()}
    assert {"libc.so.6", "libmicrohttpd.so.12"} <= needed and needed - given == set()


@pytest.mark.parametrize("abi", ["3.0", "4.0"])
def test_the_package_enables_its_profile_where_it_parses_until_removed(products, tmp_path, abi):
    (tmp_path / "etc/apparmor.d/abi").mkdir(parents=True)
    (tmp_path / "etc/apparmor.d/abi" / abi).touch()
    dpkg(tmp_path, "--install", products / "cordon.deb")
    assert (tmp_path / "etc/apparmor.d/cordon").is_file() == (abi == "4.0")
    dpkg(tmp_path, "--remove", "cordon")
    assert {name for name in files_in(tmp_path) if not name.startswith("var/lib/dpkg/")} == \
        {f"etc/apparmor.d/abi/{abi}"}


def test_uninstall_takes_away_all_of_cordon_and_nothing_else(products, tmp_path):
    shutil.copytree(products / "from-clone/opt", tmp_path / "opt", symlinks=True)
    (tmp_path / PREFIX / "bin/neighbour").touch()
    uninstall = ["make", "-C", ROOT, "uninstall", f"DESTDIR={tmp_path}", f"PREFIX=/{PREFIX}"]
    output(*uninstall)
    assert files_in(tmp_path) == {f"{PREFIX}/bin/neighbour"}
    again = subprocess.run(uninstall, text=True, capture_output=True)
    assert again.returncode and "not installed" in again.stderr
