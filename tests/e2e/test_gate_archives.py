"""Archives at the gate: members get the rules that files get, within one budget."""
import bz2
import gzip
import io
import lzma
import os
import pathlib
import random
import stat
import struct
import subprocess
import tarfile
import tempfile
import warnings
import zipfile

import pytest

from optional import need
from releasing import assert_kinds, release

ELF = b"\x7fELF\2\1\1" + bytes(200)
TEXT = b"plain words\n" * 20
TOKEN = b"ghp" + b"_" + b"aB3cD4eF5gH6" * 3
NOISE = random.Random(1).randbytes(200_000)
MIB = 1 << 20


def entry(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, io.BytesIO(data)


def link(name, target, kind=tarfile.SYMTYPE):
    return entry(name, type=kind, linkname=target)


def hard_link(name, target):
    return link(name, target, tarfile.LNKTYPE)


def tar_of(*entries, **options):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", **options) as archive:
        for info, data in entries:
            archive.addfile(info, data)
    return out.getvalue()


def tar(files, **options):
    return tar_of(*(entry(name, data) for name, data in files), **options)


def zip_of(files, mode=0o100644, system=3, method=zipfile.ZIP_DEFLATED, comment=b"", wide=False):
    out = io.BytesIO()
    with warnings.catch_warnings(), zipfile.ZipFile(out, "w") as archive:
        warnings.simplefilter("ignore")
        archive.comment = comment
        for name, data in files:
            info = zipfile.ZipInfo(name)
            info.external_attr, info.create_system, info.compress_type = mode << 16, system, method
            with archive.open(info, "w", force_zip64=wide) as member:
                member.write(data)
    return out.getvalue()


def cpio(files, mode=0o100644):
    out = b""
    for number, (name, data) in enumerate([*files, ("TRAILER!!!", b"")]):
        name = name.encode() + b"\0"
        fields = [number + 1, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0]
        out += b"070701" + b"".join(b"%08x" % field for field in fields) + name
        out += bytes(-len(out) % 4) + data
        out += bytes(-len(out) % 4)
    return out + bytes(-len(out) % 512)


def ar(files):
    out = b"!<arch>\n"
    for name, data in files:
        out += b"%-16s%-12d%-6d%-6d%-8o%-10d`\n" % (name.encode() + b"/", 0, 0, 0, 0o100755,
                                                    len(data))
        out += data + b"\n" * (len(data) % 2)
    return out


def made_by(script, files=()):
    """What a shell script writes to ../out, in a folder that holds `files`."""
    with tempfile.TemporaryDirectory() as base:
        folder = pathlib.Path(base, "in")
        folder.mkdir()
        for name, data in files:
            (folder / name).write_bytes(data)
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True,
                       env={"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"})
        return pathlib.Path(base, "out").read_bytes()


def seven_zip(files, flags=""):
    need("7za")
    return made_by(f"7za a {flags} ../out.7z *; mv ../out.7z ../out", files)


def zstd(data):
    return made_by("zstd -q data -o ../out", [("data", data)])


COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd}
PACKERS = {
    "tar": tar,
    "gnu.tar": lambda files: tar(files, format=tarfile.GNU_FORMAT),
    "v7.tar": lambda files: made_by("tar --format=v7 -cf ../out *", files),
    "zip": zip_of,
    "wide.zip": lambda files: zip_of(files, wide=True),
    "zip64.zip": lambda files: made_by("zip -fz ../out.zip *; mv ../out.zip ../out", files),
    "piped.zip": lambda files: made_by("zip - * | cat > ../out", files),
    "commented.zip": lambda files: zip_of(files, comment=b"c" * 60000),
    "pyz": lambda files: b"#!/usr/bin/env python3\n" + zip_of(files),
    "long-prefix.zip": lambda files: NOISE + zip_of(files),
    "7z": seven_zip,
    "cpio": cpio,
    "odc.cpio": lambda files: made_by("ls | cpio -o -H odc > ../out", files),
    "binary.cpio": lambda files: made_by("ls | cpio -o -H bin > ../out", files),
    "a": ar,
    "cpio.gz": lambda files: gzip.compress(cpio(files)),
    "nested.zip": lambda files: zip_of([("in.tgz", gzip.compress(tar(files)))]),
    **{f"tar.{suffix}": lambda files, compress=compress: compress(tar(files))
       for suffix, compress in COMPRESSORS.items()},
}


def test_every_format_is_opened_whatever_it_is_called(caller):
    cases = {}
    for suffix, pack in PACKERS.items():
        plain = pack([("a.txt", NOISE), ("résumé.txt", TEXT)])
        hostile = pack([("a.txt", NOISE), ("résumé.txt", ELF)])
        cases[f"plain.{suffix}"] = plain, ""
        cases[f"hostile.{suffix}"] = cases[f"hostile.{suffix}.dat"] = hostile, "executable"
    assert_kinds(caller, cases)


def test_a_compressed_file_is_a_member_to_its_last_byte(caller):
    cases = {"appended.gz": (gzip.compress(TEXT) + zip_of([("a", ELF)]), "executable"),
             "appended.bz2": (bz2.compress(TEXT) + ELF, "executable"),
             "padded.gz": (gzip.compress(TEXT) + bytes(999), ""),
             "inner.gz.gz": (gzip.compress(gzip.compress(TEXT) + ELF), "executable")}
    for suffix, compress in COMPRESSORS.items():
        cases[f"plain.{suffix}"] = compress(TEXT) + compress(TEXT), ""
        cases[f"empty.{suffix}"] = compress(b""), ""
        cases[f"program.{suffix}"] = compress(ELF), "executable"
        cases[f"start.pth.{suffix}"] = compress(b"import os\n"), "autorun"
        cases[f"second.{suffix}"] = compress(TEXT) + compress(TEXT + TOKEN), "secret"
        cases[f"cut.{suffix}"] = compress(NOISE)[:100_000] + b"\1\0\0\0", "uninspected"
        cases[f"text.{suffix}"] = TEXT, "uninspected"
    assert_kinds(caller, cases)


def test_nothing_hides_around_the_members(caller):
    plain = tar([("a", TEXT)])
    assert_kinds(caller, {
        "two.tar": (plain + tar([("b", TEXT)]), ""),
        "second.tar": (plain + tar([("b", ELF)]), "executable"),
        "second.tgz": (gzip.compress(plain + tar([("b", ELF)])), "executable"),
        "junk.tar": (plain + NOISE, "uninspected"),
        "second.cpio": (cpio([("a", TEXT)]) + gzip.compress(cpio([("b", ELF)])), "executable"),
        "header.tgz": (gzip.compress(tar([("a", TEXT)], pax_headers={"comment": TOKEN.decode()})),
                       "secret"),
        "stored.tar": (tar([("a.zip", zip_of([("a", TEXT)]))]), ""),
        "app.tar": (tar([("app", b"#!/bin/sh\n" + zip_of([("a", NOISE), ("b", ELF)]))]),
                    "executable"),
    })


NAMES = {
    "/etc/canary": "path", "../canary": "path", "a/../../canary": "path", "a/../b": "path",
    "..\\canary": "path", "C:/canary": "path", "a\x1b[2Jb": "path", "a\u202etxt.sh": "path",
    ".git/hooks/pre-commit": "autorun", "./.envrc": "autorun",
    "notes..md": "", "run-12:30.log": "", "résumé 1.txt": "", "./a/..b": "", "数据/" + "x" * 200: "",
}


def test_names_of_members(caller):
    assert_kinds(caller, {f"{number}.{suffix}": (PACKERS[suffix]([(name, TEXT)]), kinds)
                          for number, (name, kinds) in enumerate(NAMES.items())
                          for suffix in ("tar", "zip", "cpio")})


def test_links_types_and_modes(caller):
    folder = {"type": tarfile.DIRTYPE, "mode": 0o2755}
    capability = {"SCHILY.xattr.security.capability": "\1\2"}
    assert_kinds(caller, {
        "inside.tar": (tar_of(entry("a"), link("d/b", "../a")), "symlink"),
        "outside.tar": (tar_of(link("d/b", "../../a")), "path"),
        "dotted.tar": (tar_of(link("././b", "../a")), "path"),
        "absolute.tar": (tar_of(link("b", "/etc")), "path"),
        "through.tar": (tar_of(link("b", "c"), entry("b-"), entry("b/x")), "path symlink"),
        "hard.tar": (tar_of(entry("./a", TEXT), hard_link("b", "./a")), ""),
        "hard-out.tar": (tar_of(hard_link("b", "../a")), "path"),
        "hard-missing.tar": (tar_of(hard_link("b", "a")), "path"),
        "hard-to-link.tar": (tar_of(link("d/a", "../x"), hard_link("b", "d/a")), "path symlink"),
        "hard-renamed.tar": (tar_of(entry("a.txt"), hard_link("a.html", "a.txt")), "uninspected"),
        "outside.zip": (zip_of([("b", b"../a")], mode=stat.S_IFLNK | 0o777), "path"),
        "inside.cpio": (cpio([("b", b"a")], mode=stat.S_IFLNK | 0o777), "symlink"),
        "device.tar": (tar_of(entry("a", type=tarfile.CHRTYPE)), "special"),
        "fifo.cpio": (cpio([("a", b"")], mode=stat.S_IFIFO | 0o644), "special"),
        "setuid.tar": (tar_of(entry("a", mode=0o4644)), "special"),
        "capable.tar": (tar_of(entry("a", pax_headers=capability)), "special"),
        "labelled.tar": (tar_of(entry("a", pax_headers={"SCHILY.xattr.user.a": "b"})), ""),
        "folders.tar": (tar_of(entry(".", **folder), entry("d", **folder), entry("d", **folder)),
                        ""),
        "script.tar": (tar_of(entry("a", TEXT, mode=0o755)), "executable"),
        "script.zip": (zip_of([("a", TEXT)], mode=0o100755), "executable"),
        "windows.zip": (zip_of([("a", TEXT)], mode=0o100777, system=0), ""),
        "modes.jar": (zip_of([("a", TEXT)], mode=0o100755), ""),
        "twice.tar": (tar([("a", TEXT), ("./a", TEXT)]), "path"),
        "twice.zip": (zip_of([("a", TEXT), ("a", TEXT)]), "path"),
        "twice.a": (ar([("a", TEXT), ("a", TEXT)]), ""),
        "latin.tar": (tar([("caf\udce9", TEXT)]), ""),
    })


def with_directory(data, change):
    """The zip with `change` applied to the list of its directory's records."""
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    records = change([b"PK\1\2" + rest for rest in data[start:end].split(b"PK\1\2")[1:]])
    directory = b"".join(records)
    return data[:start] + directory + struct.pack(
        "<4s4xHHII2x", b"PK\5\6", len(records), len(records), len(directory), start)


def test_a_zip_must_read_the_same_to_every_reader(caller):
    sound = zip_of([("first", TEXT), ("other", TEXT)])
    assert_kinds(caller, {
        "sound.zip": (with_directory(sound, list), ""),
        "empty.zip": (zip_of([]), ""),
        "overlap.zip": (with_directory(sound, lambda records: records + records), "bomb"),
        "renamed.zip": (sound.replace(b"first", b"../up", 1), "path"),
        "unlisted.zip": (with_directory(sound, lambda records: records[:1]), "path"),
        "joined.zip": (zip_of([("a", ELF)]) + sound, "path"),
    })


def test_what_cannot_be_read_is_held(caller):
    files = [("a", NOISE)]
    assert_kinds(caller, {
        "locked.zip": (made_by("zip -P word ../out.zip a; mv ../out.zip ../out", files),
                       "uninspected"),
        "locked.7z": (seven_zip(files, "-pword"), "uninspected"),
        "hidden.7z": (seven_zip(files, "-pword -mhe"), "uninspected"),
        "flipped.zip": (zip_of([("a", TEXT)], method=zipfile.ZIP_STORED).replace(b"pl", b"sl", 1),
                        "uninspected"),
        "rar.dat": (b"Rar!\x1a\x07\1\0" + NOISE, "uninspected"),
        "rar.txt": (b"Rar! said the lion\n", ""),
        "numbers.txt": (b"070701" * 40, ""),
        **{f"cut.{suffix}": (PACKERS[suffix](files)[:100_000], "uninspected")
           for suffix in ("tar", "zip", "7z", "cpio", "a")},
    })


@pytest.mark.needs("jar")
def test_ordinary_packages_are_released(caller):
    git = "git -c user.name=a -c user.email=a@b.test"
    java_class = b"\xca\xfe\xba\xbe\0\0\0\x3d" + bytes(50)
    manifest = b'{"name": "a", "version": "1.0.0"}'
    assert_kinds(caller, {
        "git.tar": (made_by(f"git init; git add .; {git} commit -m a; git archive -o ../out HEAD",
                            [("a", TEXT)]), ""),
        "zeros.zip": (zip_of([("zeros", bytes(4 * MIB))]), ""),
        "a-1-py3-none-any.whl": (zip_of([("a/__init__.py", b""), ("a-1.dist-info/RECORD", TEXT)]),
                                 ""),
        "b-1-py3-none-any.whl": (zip_of([("b.pth", b"import b\n")]), "autorun"),
        "a.jar": (made_by("jar cf ../out A.class", [("A.class", java_class)]), ""),
        "native.jar": (zip_of([("lib/a.so", ELF)]), "executable"),
        "a-1.0.0.tgz": (gzip.compress(tar([("package/package.json", manifest)])), ""),
        "b-1.0.0.tgz": (gzip.compress(tar([("package/a.js", TOKEN)])), "secret"),
        "tables.a": (made_by("ar rcs ../out *", [("a-rather-long-file-name.txt", TEXT)]), ""),
    })


def sparse(size, flavour):
    return made_by(f"echo a > a; truncate -s {size} a; tar --format={flavour} -Scf ../out a")


def test_the_budget_counts_inflated_bytes_entries_and_depth(caller):
    def layers(count):
        return zip_of([("in", layers(count - 1))]) if count else TEXT

    zeros = bytes(9 * MIB)
    assert_kinds(caller, {
        "deep.zip": (layers(4), "bomb"), "shallow.zip": (layers(3), ""),
        "many.tgz": (gzip.compress(tar([(str(n), b"") for n in range(600)])), "bomb"),
        "many.zip": (zip_of([(str(n), b"") for n in range(600)]), "bomb"),
        "few.zip": (zip_of([(str(n), b"") for n in range(100)]), ""),
        "holes-gnu.tar": (sparse("9M", "gnu"), "bomb"), "hole.tar": (sparse("1M", "gnu"), ""),
        "holes-pax.tar": (sparse("9M", "pax"), "bomb"),
        "zeros.7z": (seven_zip([("a", zeros)]), "bomb"),
        "zeros.zip": (zip_of([("a", zeros)]), "bomb"),
        **{f"zeros.{suffix}": (compress(zeros), "bomb")
           for suffix, compress in COMPRESSORS.items()},
    }, "--max-size", "8M", "--max-entries", "500", "--max-depth", "3")


def test_one_budget_covers_the_whole_release(caller):
    archive = gzip.compress(tar([("zeros", bytes(3 * MIB))]))
    found, _ = release(caller, {f"{n}.tgz": archive for n in range(3)}, "--max-size", "8M")
    assert sorted(map(list, found.values())) == [[], [], ["bomb"]]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_size_that_is_told_beforehand_is_not_overstated(caller, suffix):
    runs = b"".join(bytes([byte % 7]) * (byte + 1) for byte in NOISE[:80_000])
    packed = COMPRESSORS[suffix](runs) + COMPRESSORS[suffix](TEXT)
    enough = len(packed) + len(runs) + len(TEXT)
    assert_kinds(caller, {f"a.{suffix}": (packed, "bomb")}, "--max-size", str(len(runs)))
    assert_kinds(caller, {f"a.{suffix}": (packed, "")}, "--max-size", str(enough))


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_bomb_is_refused_under_the_default_budget(caller, suffix):
    bomb = COMPRESSORS[suffix](bytes(16 * MIB)) * 192
    assert_kinds(caller, {f"bomb.{suffix}": (bomb, "bomb")})


@pytest.mark.parametrize("suffix", ["tar", "tar.xz", "zip", "7z", "cpio"])
def test_unpack_extracts_members(caller, suffix):
    files = [("noise", NOISE), ("résumé.txt", TEXT), ("empty", b""), ("even", bytes(65536))]
    caller.write(f"a.{suffix}", PACKERS[suffix](files))
    result = caller("release", "--unpack", f"a.{suffix}", "dest")
    assert result.returncode == 0, result.stderr
    assert {path.name: path.read_bytes() for path in (caller.folder / "dest").iterdir()} == dict(
        files)


def windows_zip(name):
    """With the name's bytes as they are, and no flag that says UTF-8."""
    stand_in = "N" * len(name)
    return zip_of([(stand_in, TEXT)], mode=0, system=0).replace(stand_in.encode(), name)


@pytest.mark.parametrize("code_page, name", [
    ("cp437", "Präsentation/größe ü.txt"), ("cp866", "Отчёт.txt"), ("cp1252", "l’été – €.txt"),
    ("cp932", "ソフト/表.txt"), ("cp950", "成功.txt"), ("gbk", "報告/誠.txt"),
])
def test_a_zip_with_names_in_an_older_code_page_is_released_and_unpacked(caller, code_page, name):
    assert_kinds(caller, {"a.zip": (windows_zip(name.encode(code_page)), "")})
    result = caller("release", "--unpack", "src/a.zip", "unpacked")
    assert result.returncode == 0, result.stderr
    assert (caller.folder / "unpacked" / os.fsdecode(name.encode(code_page))).read_bytes() == TEXT


def test_an_older_code_page_hides_no_way_out(caller):
    names = [b"\x95\\../a", b"..\\\x95", b"\x95\\\\a", b"\x84/../../a", b"\x84\x1b[8m"]
    assert_kinds(caller, {f"{n}.zip": (windows_zip(name), "path") for n, name in enumerate(names)})


def test_unpack_fills_holes(caller):
    caller.write("a.tar", sparse("1M", "pax"))
    assert caller("release", "--unpack", "a.tar", "dest").returncode == 0
    assert (caller.folder / "dest/a").read_bytes() == b"a\n".ljust(MIB, b"\0")


def test_unpack_writes_nothing_outside(caller):
    canary = caller.write("outside/canary", "untouched")
    for number, entries in enumerate([
        [entry("../outside/canary", TEXT)],
        [entry(str(canary), TEXT)],
        [link("a", "../outside"), entry("a/canary", TEXT)],
        [link("a", str(canary)), entry("a", TEXT)],
        [hard_link("a", str(canary)), entry("a", TEXT)],
    ]):
        caller.write("a.tar", tar_of(*entries))
        result = caller("release", "--unpack", "--allow-output", "symlink", "a.tar", f"d{number}")
        assert result.returncode == 1, result.stderr
        assert canary.read_text() == "untouched" and canary.stat().st_nlink == 1
