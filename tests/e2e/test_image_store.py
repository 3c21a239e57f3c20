"""`cordon image list`, `check`, `remove` and `pull`."""
import json
import shutil
import subprocess

import pytest

from harness import wait_for
from layers import (Layout, digest, files_of, imported, listed, shell, stored, symlink, tar)
from optional import need

REGISTRY = "127.0.0.1:5000"


def problems(cordon, *images):
    result = cordon("image", "check", "--json", *images)
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"]) in [(0, "pass"), (1, "fail")]
    return [problem for image in report["images"] for problem in image["problems"]]


def test_check_names_each_change_and_a_new_import_repairs(cordon):
    archive = tar("bin/bytes", "bin/mode", "bin/gone", "bin/shut", symlink("bin/link", "a"))
    reference = imported(cordon, archive)
    assert problems(cordon) == []
    folder = stored(cordon, reference) / "bin"
    (folder / "bytes").write_text("bin/Bytes")
    (folder / "mode").chmod(0o4755)
    (folder / "shut").chmod(0)
    (folder / "gone").rename(folder / "new\x1b")
    (folder / "link").unlink()
    (folder / "link").symlink_to("b")
    assert problems(cordon, "test") == [
        "changed /bin/bytes", "changed /bin/link", "changed /bin/mode", "added /bin/new\x1b",
        "changed /bin/shut", "missing /bin/gone"]
    assert "  added /bin/new\\x1b\n" in cordon("image", "check").stdout
    assert imported(cordon, archive) == reference and problems(cordon) == []


def test_check_covers_the_variables_and_the_stores_own_files(caller):
    layout = Layout(caller.folder / "layout")
    layout.add(tar("a"), env=["MODE=safe"])
    facts = stored(caller, imported(caller, layout.path)).with_name("image.json")
    facts.write_text(facts.read_text().replace("MODE=safe", "MODE=wild"))
    assert problems(caller) == ["changed $MODE"]
    facts.with_name("files").unlink()
    assert problems(caller) == ["changed the files, and the list of them too"]
    facts.write_text('{"schema": "cordon.image/2"}')
    assert "cordon.image/2, which this version cannot read" in problems(caller)[0]
    assert caller.sh("true", "--image=test").returncode == 125
    assert caller("image", "remove", "test").returncode == 0 and listed(caller) == []


def test_a_name_moves_and_a_digest_stays(caller):
    old, new = imported(caller, tar("bin/old")), imported(caller, tar("bin/new"))
    alias = imported(caller, tar("bin/new"), "example.test:5000/team/tool:1.0")
    report = json.loads(caller("image", "list", "--json").stdout)
    assert {image["image"]: image["current"] for image in report["images"]} == \
        {old: False, new: True, alias: True}
    assert f"{old}  (by digest only)" in caller("image", "list").stdout
    assert "the image has others" in caller("image", "remove", "test").stdout
    assert listed(caller) == [alias, old]
    removed = json.loads(caller("image", "remove", "--json", old, alias.split("@")[0]).stdout)
    assert [image["freed"] for image in removed["removed"]] == [True, True]
    assert files_of(caller.state / "images") == []
    for command in "remove", "check":
        result = caller("image", command, "test")
        assert result.returncode == 2 and "there is no image test" in result.stderr


def test_an_image_in_use_cannot_be_removed(cordon):
    reference = imported(cordon, tar(*shell()))
    with cordon.start("run", "--image=test", "--", "sh", "-c", "echo; read line",
                      stdin=subprocess.PIPE) as job:
        assert job.stdout.readline() == "\n"
        assert "is in use" in cordon("image", "remove", "test").stderr
        assert listed(cordon) == [reference]
    assert cordon("image", "remove", "test").returncode == 0


@pytest.mark.parametrize("command", ["", "import", "pull", "list", "check", "remove"])
def test_each_command_has_help_with_an_example(caller, command):
    result = caller("image", *command.split(), "--help")
    assert result.returncode == 0 and "Example:" in result.stdout
    assert not command or "--json" in result.stdout


@pytest.mark.needs("skopeo")
def test_a_missing_skopeo_is_named(caller):
    def row(**options):
        report = json.loads(caller("doctor", "--json", **options).stdout)
        assert report["verdict"] == "pass"
        return next(check for check in report["checks"] if check["id"] == "pull")

    without = {"env": {"PATH": str(caller.folder)}}
    assert (row()["verdict"], row(**without)["verdict"]) == ("pass", "fail")
    assert "install the package skopeo" in row(**without)["observed"]
    result = caller("image", "pull", f"{REGISTRY}/a", **without)
    assert result.returncode == 2 and "install the package skopeo" in result.stderr


@pytest.fixture
def registry(each_net):
    """A caller in a network with no way out, where Debian's docker-registry listens on loopback."""
    need("docker-registry", "skopeo")
    net = each_net
    net.write("registry.yml", json.dumps({
        "version": "0.1", "http": {"addr": REGISTRY},
        "storage": {"filesystem": {"rootdirectory": str(net.folder / "registry")}}}))
    quiet = net.options(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    command = [*net.enter, "docker-registry", "serve", "registry.yml"]
    with subprocess.Popen(command, **quiet) as server:
        try:
            wait_for(lambda: net.bare("curl", "-s", f"http://{REGISTRY}/v2/").returncode == 0)
            yield net
        finally:
            server.kill()


def push(net, layout, name, *flags):
    """Gives the digest that the registry has for it."""
    net.own(layout.path)
    done = net.bare("skopeo", "copy", "--dest-tls-verify=false", "--digestfile=pushed", *flags,
                    f"oci:{layout.path}", f"docker://{REGISTRY}/{name}")
    assert done.returncode == 0, done.stderr
    shutil.rmtree(layout.path)
    return (net.folder / "pushed").read_text()


def test_a_pulled_debian_runs_under_its_registry_digest(registry, debian_root):
    layout = Layout(registry.folder / "layout")
    layout.add(subprocess.check_output(["tar", "-C", debian_root, "-c", "."]),
               tar("usr/bin/.wh.curl"), env=["FROM=registry"])
    pushed = push(registry, layout, "debian:12", "--format=v2s2")
    result = registry("image", "pull", f"{REGISTRY}/debian:12")
    assert (result.stdout, result.stderr) == (f"{REGISTRY}/debian:12@{pushed}\n", "")
    job = registry.sh("command -v curl; python3 -c 'print(6 * 7)'; echo $FROM",
                      "--image", result.stdout.strip())
    assert job.stdout == "42\nregistry\n", job.stderr


def test_a_pull_follows_an_index_and_refuses_what_is_wrong(registry):
    layout = Layout(registry.folder / "layout")
    index = layout.add_for_two_machines(tar("ours"), tar("theirs"))["digest"]
    assert push(registry, layout, "tool", "--all") == index
    for remote in f"{REGISTRY}/tool:absent", f"{REGISTRY}/tool@{digest(b'')}":
        result = registry("image", "pull", remote)
        assert result.returncode == 2 and "manifest unknown" in result.stderr
    result = registry("image", "pull", f"docker://{REGISTRY}/tool:latest@{index}", "tool", "--json")
    assert json.loads(result.stdout)["image"] == f"tool@{index}"
    assert files_of(stored(registry, f"tool@{index}")) == ["ours"]
    registry("image", "remove", "tool")
    layer = layout.layers[0]["digest"][7:]
    blob = next(registry.folder.glob(f"registry/**/blobs/*/*/{layer}/data"))
    blob.write_bytes(blob.read_bytes()[:4] + b"X" + blob.read_bytes()[5:])
    result = registry("image", "pull", f"{REGISTRY}/tool")
    assert result.returncode == 2 and "digest" in result.stderr.lower()
    assert files_of(registry.state / "images") == []
