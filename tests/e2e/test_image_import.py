"""`cordon image import`: every form, every digest, and archives that mean harm."""
import base64
import bz2
import gzip
import json
import lzma
import os
import pty
import select
import shutil
import subprocess
import tarfile

import pytest

from harness import wait_for
from layers import (ARCHITECTURE, MODIFIED, Layout, config_of, digest, docker_save, entry, files_of,
                    folder, hard_link, imported, listed, stored, symlink, tar)
from scene import fake_token
from test_project import KEY


@pytest.fixture
def layout(caller):
    return Layout(caller.folder / "layout")


def refusal(cordon, source, name="test", *flags):
    path = cordon.write("archive", source) if isinstance(source, bytes) else source
    result = cordon("image", "import", path, name, *flags)
    assert (result.returncode, result.stdout) == (2, "")
    assert listed(cordon) == [] and not list(cordon.state.glob("images/work/*"))
    return result.stderr


def test_the_same_files_give_the_same_digest(cordon):
    cordon.write("one/bin/tool", "text", 0o700)
    (cordon.folder / "one/link").symlink_to("bin/tool")
    cordon.write("one/bin/é", "more", 0o600)
    first = imported(cordon, "one")
    shutil.copytree(cordon.folder / "one", cordon.folder / "two", symlinks=True)
    os.utime(cordon.own(cordon.folder / "two") / "bin/tool", (1, 1))
    cordon.bare("tar", "-C", "two", "-cf", "two.tar", ".")
    assert imported(cordon, "two/", umask=0o077) == imported(cordon, "two.tar") == first
    (cordon.folder / "two/bin/tool").chmod(0o600)
    cordon.write("one/bin/tool", "next", 0o700)
    assert len({first, imported(cordon, "one"), imported(cordon, "two")}) == 3


def test_the_digest_of_plain_files_is_that_of_the_documented_listing(caller):
    listing = "cordon.image-files/1\n" + "".join(
        f"{mode} {digest(data)[7:]} {name}\0" for mode, data, name in
        [("040755", b"", "/bin"), ("100644", b"bin/a", "/bin/a"), ("120777", b"bin", "/sbin")])
    assert imported(caller, tar(symlink("sbin", "bin"), "bin/a")) == \
        "test@" + digest(listing.encode())


def zstd(data):
    return subprocess.check_output(["zstd"], input=data)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compression_is_told_by_content_and_its_end_is_missed(caller, compress):
    plain = tar(entry("bin/a", os.urandom(300_000)))
    assert "cut short" in refusal(caller, compress(plain)[:-5000])
    assert imported(caller, compress(plain)) == imported(caller, plain)


def test_an_archive_may_come_through_a_pipe(caller):
    piped = caller("image", "import", "-", "test", input=gzip.compress(tar("bin/a")), text=False)
    assert piped.stdout.decode().strip() == imported(caller, tar("bin/a"))


def test_names_keep_their_bytes_and_files_their_times(caller):
    names = ["bin/e\u0301", "bin/\u00e9", "bin/caf\udce9", "bin/" + "long/" * 40 + "x", "bin/a\nb"]
    root = stored(caller, imported(caller, tar(*map(entry, names))))
    assert files_of(root) == sorted(names)
    assert {(root / name).stat().st_mtime for name in names} == {MODIFIED}


def test_devices_and_setuid_bits_are_dropped_and_all_is_readable(cordon):
    cordon.write("a.tar", tar(
        entry("dev/a", type=tarfile.CHRTYPE), hard_link("dev/b", "dev/a"),
        entry("run/fifo", type=tarfile.FIFOTYPE), entry("bin/su", b"x", mode=0o6711),
        hard_link("bin/sudo", "./bin/su"), folder("root", mode=0o2000), entry("root/key", mode=0)))
    report = json.loads(cordon("image", "import", "a.tar", "test", "--json", umask=0o077).stdout)
    assert report["dropped"] == {"special_files": 3, "setuid_bits": 1}
    root = stored(cordon, report["image"])
    assert files_of(root) == ["bin/su", "bin/sudo", "root/key"]
    assert (root / "bin/su").samefile(root / "bin/sudo")
    assert [(root / name).stat().st_mode & 0o7777 for name in ["", "bin/su", "root", "root/key"]] \
        == [0o755, 0o755, 0o755, 0o644]
    assert not any(path.stat().st_mode & 0o077 for path in [cordon.state, cordon.state / "images"])


def test_credential_files_are_named_unless_software_brought_them(cordon):
    login = f"//registry.example/:_authToken={fake_token()}\n".encode()
    cordon.write("a.tar", tar(
        entry("root/.npmrc", login, mode=0o600), entry("usr/src/app/deploy", KEY.encode()),
        entry("usr/lib/python3/test/key.pem", KEY.encode()), entry("etc/npmrc", b"fund=false"),
        entry("app/node_modules/a/key.pem", KEY.encode())))
    result = cordon("image", "import", "a.tar", "test", "--json")
    assert json.loads(result.stdout)["credential_files"] == ["/root/.npmrc", "/usr/src/app/deploy"]
    assert "which its jobs do not get: /root/.npmrc" in result.stderr


def test_a_folder_loses_its_fifos_and_keeps_its_hard_links(caller):
    first = caller.write("root/bin/a", "text")
    os.link(first, first.with_name("b"))
    os.mkfifo(first.with_name("fifo"))
    root = stored(caller, imported(caller, "root"))
    assert files_of(root) == ["bin/a", "bin/b"] and (root / "bin/a").samefile(root / "bin/b")


def test_no_entry_reaches_outside_the_root(caller, layout):
    canary = caller.write("outside/canary", "safe")
    outside, up = canary.parent, "../" * 12
    attempts = {
        "leads outside": [[entry(f"{up}{canary}")], [hard_link("a", f"{up}{canary}")]],
        "leads nowhere": [[symlink("a", outside), "a/canary"],
                          [symlink("a", f"{up}{outside}"), "a/new"]],
        "does not have": [[hard_link("a", canary)],
                          [symlink("a", outside), hard_link("b", "a/canary")]],
    }
    for reason, archives in attempts.items():
        for entries in archives:
            assert reason in refusal(caller, tar(*entries))
    layout.add(tar(symlink("a", canary), symlink("b", outside), symlink("c", outside)),
               tar("a", entry(str(canary)), "b/.wh.canary", "b/.wh..wh..opq", ".wh.c"))
    assert files_of(stored(caller, imported(caller, layout.path))) == \
        sorted(["a", "b", str(canary)[1:]])
    assert os.listdir(outside) == ["canary"] and canary.read_text() == "safe"
    assert canary.stat().st_nlink == 1


def test_a_whiteout_of_the_folder_above_is_refused(caller, layout):
    layout.add(tar("a"), tar(".wh..."))
    assert "layer 2" in refusal(caller, layout.path)


def test_layers_replace_and_white_out_only_what_lies_below(caller, layout):
    layout.add(
        tar("keep", "gone", "tree/a/b", "opaque/old", "opaque/deep/old", "was-file", "was-folder/a",
            "usr/lib/old", symlink("lib", "/usr/lib"), "again"),
        tar(),
        tar(".wh.gone", ".wh.tree", ".wh.absent", "opaque/before", "opaque/deep/new",
            "opaque/.wh..wh..opq", "opaque/after", folder("was-file"), "was-file/a", "was-folder",
            "lib/new", "lib/.wh.old", "again", ".wh.again", hard_link("linked", "keep")))
    root = stored(caller, imported(caller, layout.path))
    assert files_of(root) == ["again", "keep", "lib", "linked", "opaque/after", "opaque/before",
                              "opaque/deep/new", "usr/lib/new", "was-file/a", "was-folder"]
    assert not (root / "tree").exists()


@pytest.mark.needs("skopeo")
def test_a_layout_keeps_its_digest_as_a_folder_and_as_an_archive(caller, layout):
    expected = "test@" + layout.add(tar("a"), tar("b"))["digest"]
    caller.bare("skopeo", "copy", "oci:layout", "oci-archive:oci.tar", check=True)
    assert imported(caller, layout.path) == imported(caller, "oci.tar") == expected


def test_an_index_keeps_its_digest_and_gives_this_machines_image(caller, layout):
    index = layout.add_for_two_machines(tar("ours"), tar("theirs"))
    assert imported(caller, layout.path) == "test@" + index["digest"]
    assert files_of(stored(caller, listed(caller)[0])) == ["ours"]


def test_what_an_index_lists_beside_images_is_passed_over(caller, layout):
    notes = {**layout.blob("notes", b"<notes/>"), "mediaType": "application/xml"}
    signature = {**layout.manifest([tar("signature")]), "artifactType": "application/x.signature"}
    image = {**layout.manifest([tar("ours")]), "artifactType": layout.config["mediaType"]}
    index = layout.document("index", manifests=[notes, signature, image])
    for listed_at_top in notes, signature, index:
        layout.list(listed_at_top)
    assert imported(caller, layout.path) == "test@" + index["digest"]
    assert files_of(stored(caller, listed(caller)[0])) == ["ours"]


@pytest.mark.parametrize("nested", [False, True])
def test_the_baseline_comes_before_a_variant_for_newer_cpus(caller, layout, nested):
    entries = [{**layout.manifest([tar(name)]),
                "platform": {"os": "linux", "architecture": ARCHITECTURE, **variant}}
               for name, variant in [("newer", {"variant": "v9"}), ("baseline", {})]]
    for each in [layout.document("index", manifests=entries)] if nested else entries:
        layout.list(each)
    assert files_of(stored(caller, imported(caller, layout.path))) == ["baseline"]


def test_an_artifact_is_known_by_the_type_of_its_configuration(caller, layout):
    config = {**layout.blob("chart", b"not JSON"), "mediaType": "application/x.chart"}
    chart = layout.list(layout.document("manifest", config=config, layers=[]), "chart")
    layout.list(layout.document("index", manifests=[chart, layout.manifest([tar("ours")])]))
    assert "application/x.chart, not an image" in refusal(caller, layout.path, "test:chart")
    assert files_of(stored(caller, imported(caller, layout.path, "test:latest"))) == ["ours"]


def test_a_document_may_be_embedded_and_must_match_its_descriptor(caller, layout):
    manifest = layout.manifest([tar("ours")])
    data = layout.file_of(manifest).read_bytes()
    layout.file_of(manifest).unlink()
    for tag, content, size in [("good", data, len(data)), ("other", data + b" ", len(data) + 1),
                               ("short", data, 1)]:
        layout.list({**manifest, "data": base64.b64encode(content).decode(), "size": size}, tag)
    assert "has the digest" in refusal(caller, layout.path, "test:other")
    assert "bytes, not 1" in refusal(caller, layout.path, "test:short")
    assert files_of(stored(caller, imported(caller, layout.path, "test:good"))) == ["ours"]


def test_a_layout_of_a_later_version_is_refused(caller, layout):
    layout.add(tar("ours"))
    (layout.path / "oci-layout").write_text('{"imageLayoutVersion": "2.0.0"}')
    assert "imageLayoutVersion is 2.0.0" in refusal(caller, layout.path)


def test_one_of_several_images_is_chosen_by_tag_or_digest(caller, layout):
    one, two = (layout.add(tar(tag), tag=tag)["digest"] for tag in ["one", "two"])
    assert "several images (one, two)" in refusal(caller, layout.path)
    assert imported(caller, layout.path, "test:two") == f"test:two@{two}"
    assert imported(caller, layout.path, f"test@{one}") == f"test@{one}"


@pytest.mark.needs("skopeo")
def test_docker_save_gives_the_image_id(caller, layout):
    layers = [tar("a", "b"), tar(".wh.a"), tar("a", "b"), tar(".wh.b")]
    archive = docker_save(layers, config_of(layers))
    reference = imported(caller, gzip.compress(archive))
    assert reference == "test@" + digest(config_of(layers))
    assert files_of(stored(caller, reference)) == ["a"]
    layout.add(tar("by-skopeo"))
    caller.bare("skopeo", "copy", "oci:layout", "docker-archive:saved.tar:x:1", check=True)
    assert files_of(stored(caller, imported(caller, "saved.tar"))) == ["by-skopeo"]


@pytest.mark.parametrize("part", ["manifest", "config", "layer"])
def test_a_changed_or_missing_blob_is_refused(caller, layout, part):
    manifest = layout.add(tar("a"))
    blob = layout.file_of({"manifest": manifest, "config": layout.config,
                           "layer": layout.layers[0]}[part])
    content = bytearray(blob.read_bytes())
    content[5] ^= 1
    blob.write_bytes(content)
    assert f"{blob.name} has the digest" in refusal(caller, layout.path)
    blob.unlink()
    assert f"{blob.name}: No such file" in refusal(caller, layout.path)


def test_a_layer_must_be_the_one_that_the_configuration_names(caller, layout):
    config = config_of([tar("a")])
    layout.add(tar("b"), config=config)
    for source in layout.path, docker_save([tar("b")], config):
        assert "layer 1: its tar has the digest" in refusal(caller, source)
    assert "has 2 layers" in refusal(caller, docker_save([tar("a"), tar("b")], config))
    altered = docker_save([tar("a")], config).replace(b'"linux", ', b'"linux" ,')
    assert ".json has the digest" in refusal(caller, altered)


@pytest.mark.needs("skopeo")
def test_a_manifest_is_an_images_only_beside_blobs(caller, layout):
    saved = docker_save([tar("a")], config_of([tar("a")]))
    assert "not valid JSON" in refusal(caller, saved.replace(b'[{"Config"', b'[,"Config"'))
    layout.add(tar("a"))
    caller.bare("skopeo", "copy", "oci:layout", "dir:plain", check=True)
    assert "convert the image" in refusal(caller, "plain")
    assert files_of(stored(caller, imported(caller, tar("manifest.json", "bin/a")))) == \
        ["bin/a", "manifest.json"]


def test_a_digest_that_was_asked_for_must_match(caller, layout):
    layout.add(tar("a"))
    for source in layout.path, tar("a"), docker_save([tar("a")], config_of([tar("a")])):
        assert f"not {digest(b'')}" in refusal(caller, source, "test@" + digest(b""))


@pytest.mark.parametrize("settings, reason", [
    ({"architecture": "s390x"}, "is for linux/s390x"),
    ({"os": "windows"}, "is for windows/"),
    ({"rootfs": {"type": "layers+base", "diff_ids": [digest(tar("a"))]}}, '"layers+base", not'),
    ({"env": [7]}, "item 1 of its Env"),
    ({"manifests": []}, "more than one of"),
    ({"config": b"{"}, "not valid JSON"),
])
def test_an_unfit_configuration_is_refused(caller, layout, settings, reason):
    layout.add(tar("a"), **settings)
    assert reason in refusal(caller, layout.path)


@pytest.mark.parametrize("source, name, reason", [
    (b"", "test", "it is empty"),
    (b"plain text\n" * 100, "test", "not a tar archive"),
    (tar(), "test", "holds no files"),
    (tar(entry("a", bytes(9000)))[:5000], "test", "cut short"),
    (tar("../\x1b[2J"), "test", r"../\x1b[2J leads outside"),
    ("absent", "test", "No such file"),
    ("/dev/null", "test", "not a folder, a file or a pipe"),
    ("..", "test", "holds the image store"),
    (tar("a"), "host", "this machine's own"),
    (tar("a"), "../x", "not an image's name"),
    (tar("a"), "test@sha256:12ab", "all 64"),
], ids=range(11))
def test_bad_input_names_its_cause(caller, source, name, reason):
    assert reason in refusal(caller, source, name)


def test_a_bomb_stops_at_the_size_limit(caller):
    bomb = gzip.compress(tar(entry("a", bytes(3 << 20))))
    assert "more than 1M; raise that with --max-size" in refusal(caller, bomb, "x", "--max-size=1M")
    assert imported(caller, bomb, "x", "--max-size=4M")


def test_a_root_inside_a_folder_is_pointed_out(caller):
    caller.write("outer/rootfs/bin/a")
    assert "neither /bin nor /usr" in caller("image", "import", "outer", "x").stderr
    assert caller("image", "import", "outer/rootfs", "x").stderr == ""


def start_half_an_import(cordon, archive, **options):
    reader, writer = os.pipe()
    process = cordon.start("image", "import", "-", "test", stdin=reader, **options)
    os.close(reader)
    feed = open(writer, "wb", buffering=0)
    feed.write(archive[:len(archive) // 2])
    wait_for(lambda: list(cordon.state.glob("images/work/*/*/root/bin/a")))
    return process, feed


LARGE = tar("bin/a", entry("bin/b", bytes(4 << 20)))


def test_the_unpacker_is_confined(caller):
    process, feed = start_half_an_import(caller, LARGE)
    with process, feed, open(f"/proc/{process.pid}/task/{process.pid}/children") as children, \
            open(f"/proc/{children.read().strip()}/status") as status:
        facts = dict(line.rstrip("\n").split(":\t", 1) for line in status)
    assert (facts["Name"], facts["NoNewPrivs"]) == ("cordon-unpack", "1")
    assert int(facts["CapEff"], 16) == 0
    assert facts["Seccomp"] == "2" or "sanitized" in os.environ.get("CORDON_BUILD", "")


def test_an_import_that_is_killed_leaves_no_image_and_is_swept_up(cordon):
    process, feed = start_half_an_import(cordon, LARGE)
    with process, feed:
        process.kill()
    assert listed(cordon) == [] and list(cordon.state.glob("images/work/*"))
    assert json.loads(cordon("gc", "--json").stdout)["pruned"] == 1
    assert not list(cordon.state.glob("images/work/*"))
    assert cordon("image", "check", imported(cordon, LARGE)).returncode == 0


def test_imports_at_once_agree(caller):
    slow, feed = start_half_an_import(caller, LARGE)
    caller.write("large.tar", LARGE)
    others = [caller.start("image", "import", "large.tar", "test") for _ in range(4)]
    printed = {process.communicate()[0] for process in others}
    with feed:
        feed.write(LARGE[len(LARGE) // 2:])
    assert printed == {slow.communicate()[0]} == {reference + "\n" for reference in listed(caller)}
    assert len(printed) == 1 and caller("image", "check").returncode == 0
    assert not list(caller.state.glob("images/work/*"))


def test_a_terminal_is_shown_progress(caller):
    master, terminal = pty.openpty()
    process, feed = start_half_an_import(caller, LARGE, stderr=terminal)
    with process, feed:
        for at in range(len(LARGE) // 2, len(LARGE), 1 << 18):
            shown = select.select([master], [], [], 0.3)[0]
            feed.write(LARGE[at:] if shown else LARGE[at:at + (1 << 18)])
            if shown:
                break
        feed.close()
        assert process.stdout.read().startswith("test@sha256:")
    os.close(terminal)
    with open(master, "rb", buffering=0) as screen:
        text = screen.read(65536)
    assert b"cordon: unpacking, " in text and text.endswith(b"\r\x1b[K")
