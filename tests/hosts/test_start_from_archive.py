"""The archive of `make dist`, in a root that has BusyBox and nothing else."""
import json
import pathlib
import platform
import re
import shlex
import shutil

import pytest

from documents import package, pdf
from guest.image import output
from harness import PATH, ROOT, open_folder
from layers import entry, files_of, imported, stored, tar
from releasing import assert_kinds
from scene import fake_token
from sealed import FILES, PUBLIC
from servers import resolver, trust, web
from system import KERNELS_FOLDERS, assert_verified

pytestmark = pytest.mark.needs("bwrap", "busybox")
PLACE = "any where:at $all"


@pytest.fixture(scope="module")
def top():
    """The archive's one folder, as BusyBox unpacks it."""
    folder = open_folder()
    (folder / PLACE).mkdir()
    (archive,) = (ROOT / "build/dist").glob(f"cordon-*-{platform.machine()}.tar.gz")
    output("busybox", "tar", "-xzf", archive, "-C", folder / PLACE)
    (unpacked,) = (folder / PLACE).iterdir()
    assert f"{unpacked.name}.tar.gz" == archive.name
    yield unpacked
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def program(top):
    return str(top / "bin/cordon")


@pytest.fixture(scope="module")
def root():
    folder = open_folder()
    for name in "bin", "dev", "etc", "proc", "sys", "tmp":
        (folder / name).mkdir()
    shutil.copy(shutil.which("busybox", path=PATH), folder / "bin")
    for applet in set(output("busybox", "--list").split()) - {"busybox"}:
        (folder / "bin" / applet).symlink_to("busybox")
    (folder / "etc/resolv.conf").write_text(FILES["resolv.conf"])
    # The archive's C library must not depend on modules like these, which this root lacks.
    (folder / "etc/nsswitch.conf").write_text("hosts: files myhostname resolve\n")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def alone(each_net, root, top):
    """The caller, with no way out. cordon sees only the root, itself and the caller's folders."""
    enter = ["bwrap", "--ro-bind", root, "/", *KERNELS_FOLDERS, "--perms", "1777", "--tmpfs",
             "/tmp", "--ro-bind", top, top, "--bind", each_net.base, each_net.base,
             "--chdir", each_net.folder]
    each_net.command = lambda *words: [*enter, each_net.program, *words]
    assert each_net.bare(*enter, "ls", "/").stdout.split() == "bin dev etc proc sys tmp".split()
    return each_net


def test_every_file_has_its_checksum(top):
    checked = output("sha256sum", "--check", "SHA256SUMS", cwd=top).splitlines()
    files = [path for path in top.rglob("*") if path.is_file() and not path.is_symlink()]
    assert len(checked) == len(files) - 1 > 50
    assert ": OK" in output("sha256sum", "--check", "SHA256SUMS", cwd=ROOT / "build/dist")


def test_what_it_links_has_a_licence_and_a_version(top):
    rows = [line.split("\t") for line in (top / "licenses/VERSIONS").read_text().splitlines()[1:]]
    for name, version, _ in rows:
        assert version[0].isdigit() and "opyright" in (top / "licenses" / name).read_text()
    sources = {source.split()[0] for _, _, source in rows}
    assert sources >= {"expat", "glibc", "gumbo-parser", "jansson", "libarchive", "libyaml",
                       "nettle", "openssl", "publicsuffix", "qpdf", "systemd", "zlib",
                       "libmicrohttpd", "gnutls28"}


def test_a_job_edits_a_folder_and_its_changes_are_shown_and_undone(alone):
    notes = alone.write("project/notes", "one\ntwo\n")
    job = alone.sh("sed -i s/two/three/ notes; echo done", "--in=project", "--out=project")
    assert (job.returncode, job.stdout) == (0, "done\n"), job.stderr
    assert alone.record()["cleanup"]["verdict"] == "pass"
    assert " one\n-two\n+three\n" in alone("diff").stdout
    assert alone("undo").returncode == 0 and notes.read_text() == "one\ntwo\n"


def test_the_gate_reads_archives_and_pdfs(alone):
    assert_kinds(alone, {
        "plain.zip": (package({"größe/名前.txt": "words"}), ""),
        "token.zip": (package({"größe/名前.txt": fake_token()}), "secret"),
        "plain.pdf": (pdf(), ""),
        "launch.pdf": (pdf("/OpenAction 5 0 R", packed="<< /S /Launch >>"), "active"),
    })


def test_an_image_is_unpacked(alone):
    reference = imported(alone, tar(entry("größe", b"bytes")))
    assert files_of(stored(alone, reference)) == ["größe"]


def test_a_host_is_found_by_dns_and_gets_its_secret_over_tls(alone):
    site, queries = web(alone), resolver(alone, PUBLIC)
    # BusyBox's wget has no cipher in common with the broker, so the job brings curl as its input.
    curl = shutil.which("curl", path=PATH)
    for path in map(pathlib.Path, [curl, *re.findall(r"/\S+", output("ldd", curl))]):
        alone.write(f"client/{path.name}", path.read_bytes(), 0o755)
    result = alone.sh('echo "$TOKEN"; ./ld-linux* --library-path . ./curl -sS -m 20 '
                      '-H "Authorization: $TOKEN" https://far.test/', "--in=client",
                      "--secret=TOKEN@far.test", *trust(alone), env={"TOKEN": "words of a canary"})
    assert result.stdout.endswith("\nhello\n") and "canary" not in result.stdout, result.stderr
    assert b"\3far\4test" in queries[0]
    assert [request.headers["Authorization"] for request in site.requests] == ["words of a canary"]


def test_the_helper_that_asks_systemd_loads(alone, top):
    """With no argument its main() gives 2. A loader that fails gives 127."""
    alone.program = top / "libexec/cordon/cordon-scope"
    result = alone()
    assert (result.returncode, result.stderr) == (2, "")


def test_the_server_starts_and_answers(alone, top):
    script = (f"{shlex.quote(alone.program)} serve --listen 127.0.0.1:0 > told & "
              "while kill -0 $! && ! grep -q KEY told; do sleep 0.1; done; "
              '. ./told; wget -qO- "$E2B_API_URL/health"; kill -HUP $!; wait $!')
    alone.program = "/bin/sh"
    result = alone("-c", script)
    assert (result.returncode, json.loads(result.stdout)) == (0, {"status": "ok"}), result.stderr
    unit = (top / "share/systemd/user/cordon-serve.service").read_text()
    assert '\nExecStart="%h/.local/bin/cordon" serve ' in unit


def test_verify_passes(alone):
    assert_verified(alone("verify", "--json", timeout=300).stdout)
