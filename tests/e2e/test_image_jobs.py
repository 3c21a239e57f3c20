"""Jobs on a stored image, behind the native boundary."""
import json

import pytest

from harness import FAILS_IF_SANITIZED, ROOT, said
from layers import Layout, digest, entry, imported, shell, stored, symlink, tar
from scene import after, fake_token


def test_a_job_has_the_images_files_and_none_of_the_hosts(cordon, image):
    script = "command -v python3; command -v gcc; id -un; ls -A /home"
    assert "gcc" in cordon.sh(script).stdout
    result = cordon.sh(script, "--image", image)
    assert result.stdout.split() == ["/usr/bin/python3", "job", "job"]
    record = cordon.record()
    assert (record["runtime"]["image"], record["runtime"]["pinned"]) == (image, True)
    assert record["cleanup"]["verdict"] == "pass" and not said(result)
    assert (cordon.records()[0]["runtime"]["image"], cordon.records()[0]["runtime"]["pinned"]) == \
        ("host", False)


@pytest.mark.everywhere
@pytest.mark.parametrize("listed", [True, False], ids=["listed", "stored by 0.1.0"])
def test_a_job_gets_no_credential_file_of_its_image_unless_it_is_included(cordon, listed):
    login = f"//registry.example/:_authToken={fake_token()}"
    places = ["root/.npmrc", "etc/app/.npmrc", ".npmrc"]
    reference = imported(cordon, tar(*shell(), entry("root/notes", b"plain\n"), *(
        entry(place, f"{login}\n".encode(), mode=0o600) for place in places)))
    if not listed:
        (stored(cordon, reference).parent / "credentials").unlink()
    script = f'for f in root/notes {" ".join(places)}; do read -r x < /$f && echo "$x"; done; true'
    result = cordon.sh(script, "--image", reference)
    assert result.stdout.split() == ["plain"] and "--include-credential mount:/" in result.stderr
    assert set(cordon.record()["left_out"]) == {f"/{place}" for place in places}
    result = cordon.sh(script, "--image", reference, "--include-credential=mount:/root/.npmrc")
    assert result.stdout.split() == ["plain", login]
    assert cordon("image", "check").returncode == 0


def test_only_the_scratch_folders_are_writable(cordon, image):
    scratch = ["/workspace", "/tmp", "/var/tmp", "/dev/shm", "/home/job"]
    script = 'for d in / /etc /usr /opt /var /var/lib /run "$@"; do touch $d/x && echo $d; done'
    result = cordon("run", "--image", image, "--", "sh", "-c", script, "sh", *scratch)
    assert result.stdout.split() == scratch


@pytest.mark.parametrize("name", ["py-parallel", "loopback-pty"])
def test_real_work_runs_on_an_image(caller, give_image, name):
    caller.write("job.sh", (ROOT / f"tests/e2e/jobs/{name}.sh").read_bytes())
    result = caller("run", "--image", give_image(caller), "--in", "job.sh", "--", "bash", "job.sh")
    assert (result.returncode, result.stdout.splitlines()[-1:]) == (0, ["ok"]), result.stderr


def test_mounts_go_anywhere_and_hide_nothing_beside_them(cordon, image):
    cordon.write("data/file", "here\n")
    places = ["/opt/a/b", "/usr/local/new", "/usr/share/misc", "/var/lib/x", "/etc/x", "/tmp/x",
              "/x"]
    result = cordon.sh(f"cat {'/file '.join(places)}/file /usr/bin/one /etc/issue;"
                       "test -f /var/lib/dpkg/status && touch /var/tmp/x && python3 -V",
                       "--image", image, "--mount=data/file:/usr/bin/one",
                       *(f"--mount=data:{place}" for place in places))
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("here\n" * 8 + "Debian")
    result = cordon.sh("true", "--image", image, "--mount=data:/var/run/x")
    assert result.returncode == 125 and "a link or a file on the way" in result.stderr


def test_an_image_cannot_take_the_jobs_own_places(cordon):
    canary = cordon.write("outside/canary", "secret\n")
    links = [symlink(name, canary.parent) for name in ["etc", "tmp", "workspace", "var", "data"]]
    reference = imported(cordon, tar(*shell(), *links, "proc/1/status", "dev/null", "home/job/a"))
    script = ("read a < /etc/hostname; echo $a /*/canary /home/job/* > /tmp/a; read a < /tmp/a;"
              "test -c /dev/null && test -d /proc/self && echo $a")
    assert cordon.sh(script, "--image", reference).stdout == "cordon /*/canary /home/job/*\n"
    assert [path.name for path in canary.parent.iterdir()] == ["canary"]


def test_the_images_variables_come_after_grants_and_the_jobs_identity(caller):
    layout = Layout(caller.folder / "layout")
    layout.add(tar(*shell(), entry("app/hello", b"#!/bin/sh\necho $A,$B,$C,$LANG,$HOME,$PATH",
                                   mode=0o755)),
               env=["PATH=/app", "A=old", "A=x=y", "B=image", "C", "LANG=C", "HOME=/root"])
    result = caller("run", "--image", imported(caller, layout.path), "-eB=granted", "--", "hello")
    assert result.stdout == "x=y,granted,,C,/home/job,/app\n"


def test_a_name_is_recorded_with_its_digest_and_a_wrong_digest_is_refused(caller):
    old = imported(caller, tar(*shell(), "old"))
    new = imported(caller, tar(*shell(), "new"))
    caller.write("p.yaml", f"version: 1\nimage: {old}")
    assert caller.sh("test -f /old", "--profile=p.yaml").returncode == 0
    assert caller.sh("test -f /new", "--image=test").returncode == 0
    assert caller.record()["runtime"]["image"] == new
    for wrong, reason in [(f"test@{digest(b'')}", f"has the digest {new[5:]} here"),
                          ("tset", "no image tset here (stored: test)"), (new[:-1], "all 64")]:
        result = caller.sh("echo ran", "--image", wrong)
        assert (result.returncode, result.stdout) == (125, "") and reason in result.stderr
        record = caller.record()
        assert (record["outcome"]["status"], record["runtime"]["pinned"]) == ("refused", False)


def test_verify_needs_no_waiver_on_a_pinned_image(caller, give_image):
    result = caller("verify", "--json", "--no-waivers", "--image", give_image(caller))
    report = json.loads(result.stdout)
    others = [check for check in report["checks"] if check["verdict"] != "pass"]
    assert [check["id"] for check in others] == FAILS_IF_SANITIZED, others
    assert (result.returncode, report["verdict"]) == ((1, "fail") if others else (0, "pass"))


def test_verify_wants_a_digest_and_unchanged_files(cordon):
    def pinned(reference):
        result = cordon("verify", "--json", "--no-waivers", "--only=pinned-image,not-root",
                        "--image", reference)
        checks = {check["id"]: check for check in json.loads(result.stdout)["checks"]}
        assert checks["not-root"]["verdict"] == "pass"
        return f"{checks['pinned-image']['verdict']}: {checks['pinned-image']['observed']}"

    reference = imported(cordon, tar("bin/a"))
    assert pinned(reference).startswith("pass")
    assert pinned("test").startswith("fail") and f"write {reference}" in pinned("test")
    (stored(cordon, reference) / "bin/a").write_text("other")
    assert pinned(reference).startswith("fail") and "changed /bin/a" in pinned(reference)
    assert cordon("verify", "--image=absent").returncode == 2


@pytest.mark.parametrize("member, verdict, seen", [
    ("usr/share/notes", "pass", "among 2 names"), ("usr/app/.netrc", "pass", "none is shown"),
    ("usr/share/.netrc", "fail", "usr/share/.netrc"),
    (symlink("usr", "opt"), "unknown", "/usr is a link")])
def test_verify_searches_the_images_system_and_not_the_hosts(caller, member, verdict, seen):
    result = caller("verify", "--json", "--only=credentials-in-grants", "--image",
                    imported(caller, tar(member)))
    found, = [check for check in json.loads(result.stdout)["checks"] if check["source"] != "none"]
    assert found["verdict"] == verdict
    assert seen in found["observed"]


def test_a_store_that_cannot_run_programs_is_named_as_the_cause(caller):
    reference = imported(caller, tar(*shell()))
    forbid = 'mount --bind -o noexec "$CORDON_STATE/images" "$CORDON_STATE/images"'
    result = after(forbid, caller, "run", "--image", reference, "--", "sh", "-c", "true")
    assert result.returncode == 125 and "mounted noexec; set CORDON_IMAGES" in result.stderr
