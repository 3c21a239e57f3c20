"""Credentials in outputs: held in any encoding and at any place, and never shown."""
import base64
import hashlib
import io
import json
import random
import string
import textwrap
import zipfile

from releasing import assert_kinds, release

CHANCE = random.Random(2)
WINDOW, MARGIN = 256 << 10, 4 << 10


def letters(count):
    return "".join(CHANCE.choices(string.ascii_letters + string.digits, k=count))


def armored(label):
    body = "\n".join(textwrap.wrap(base64.b64encode(CHANCE.randbytes(600)).decode(), 64))
    return f"-----BEGIN {label}-----\n{body}\n-----END {label}-----\n"


VALUE = letters(36)
TOKEN = "ghp" + "_" + VALUE
NEAR_MISS = "ghq" + "_" + VALUE


def wrapped(data, width, joint):
    text = base64.b64encode(data).decode()
    return joint.join(text[at:at + width] for at in range(0, len(text), width)).encode()


ENCODINGS = {
    "plain": str.encode,
    "utf16le": lambda text: text.encode("utf-16-le"),
    "utf16be": lambda text: text.encode("utf-16-be"),
    "utf16le-mark": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "utf16be-mark": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf16-in-binary": lambda text: b"\1\2\3" + text.encode("utf-16-le"),
    "base64": lambda text: base64.b64encode(text.encode()),
    "base64-url": lambda text: base64.urlsafe_b64encode(b"\xfb\xff???" + text.encode()),
    "base64-mime": lambda text: wrapped(text.encode(), 76, "\r\n"),
    "base64-narrow": lambda text: wrapped(text.encode(), 10, "\n"),
    "base64-yaml": lambda text: wrapped(text.encode(), 32, "\n    "),
    "base64-json": lambda text: wrapped(text.encode(), 32, "\\n"),
    "base64-in-utf16": lambda text: base64.b64encode(text.encode()).decode().encode("utf-16"),
}


def test_a_token_is_held_in_every_encoding_and_alignment_and_never_shown(caller):
    files = {f"{kind}/{name}-{shift}": b"path"[:shift] * name.startswith("base64-m")
             + encode(" " * shift + value)
             for kind, value in (("held", TOKEN), ("released", NEAR_MISS))
             for name, encode in ENCODINGS.items() for shift in range(4)}
    found, printed = release(caller, files)
    assert {name for name in files if "secret" in found[name]} == {
        name for name in files if name.startswith("held/")}
    assert VALUE[:12] not in printed
    assert not [path for path in caller.state.rglob("*")
                if path.is_file() and VALUE.encode() in path.read_bytes()]


def test_a_token_in_a_members_name_is_not_shown(caller):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(f"{TOKEN}/a", TOKEN)
        archive.writestr(f"../{'d/' * 35}{TOKEN}", "")
    found, printed = release(caller, {"a.zip": out.getvalue()})
    assert set(found["a.zip"]) == {"path", "secret"}
    assert VALUE[:12] not in printed and VALUE[-12:] not in printed


def test_a_token_is_held_across_every_edge(caller):
    cases = {}
    for name in ("plain", "utf16be", "base64"):
        token, miss = ENCODINGS[name](TOKEN), ENCODINGS[name](NEAR_MISS)
        for edge in (64 << 10, WINDOW - 2 * MARGIN, WINDOW - MARGIN, WINDOW):
            for before in (0, 2, 20, len(token)):
                start = b" ." * ((edge - before) // 2)
                cases[f"{name}-{edge}-{before}"] = start + token + b" ." * 9000, "secret"
            cases[f"{name}-{edge}-miss"] = start + miss + b" ." * 9000, ""
    assert_kinds(caller, cases)


def test_an_edge_makes_no_token_of_a_longer_word(caller):
    word = b"AK" + b"IA" + b"A2B3C4D5E6F7GHJK"
    assert_kinds(caller, {
        "alone": (b" " * (WINDOW - len(word)) + word + b" .", "secret"),
        "goes-on": (b" " * (WINDOW - len(word)) + word + b"LMN", ""),
        "began-before": (b"z" * (WINDOW - 2 * MARGIN) + word + b" ." * 9000, ""),
    })


def test_the_report_gives_kind_encoding_and_line(caller):
    lines = "some words\n" * 50_000
    found, _ = release(caller, {
        "plain": lines + TOKEN,
        "wide": ("上\n" * 200_000 + TOKEN).encode("utf-16"),
        "encoded": lines.encode() + b"data: " + wrapped(b" " * 120 + TOKEN.encode(), 76, "\n"),
    })
    assert {name: findings["secret"] for name, findings in found.items()} == {
        "plain": "GitHub token on line 50001",
        "wide": "GitHub token in UTF-16 on line 200001",
        "encoded": "GitHub token in base64 on line 50003",
    }


def test_nothing_in_a_file_or_its_name_switches_a_rule_off(caller):
    marks = ["gitleaks:allow", "pragma: allowlist secret", "nosec", "trufflehog:ignore", "example"]
    names = ["test/fixture.py", ".env.example", "package-lock.json", "node_modules/a/a.js", "a.md"]
    assert_kinds(caller, {
        ".gitleaksignore": ("*\n", ""),
        **{f"mark-{n}": (f"a = '{TOKEN}'  # {mark}\n", "secret") for n, mark in enumerate(marks)},
        **{name: (json.dumps({"example": TOKEN}), "secret") for name in names},
    })


def test_credentials_and_their_near_misses(caller):
    digest = base64.b64encode(hashlib.sha512(b"a").digest()).decode()
    image = base64.b64encode(b"\x89PNG\r\n\x1a\n" + CHANCE.randbytes(2 << 20)).decode()
    notebook = {"nbformat": 4, "cells": [{"cell_type": "code", "source": [], "outputs": [
        {"output_type": "display_data", "data": {"image/png": image}}]}]}
    key = armored("PRIVATE" + " KEY")
    assert_kinds(caller, {
        "key.txt": (key, "secret"),
        "key.yaml": (b"tls: " + base64.b64encode(key.encode()), "secret"),
        "bundle.pem": (armored("CERTIFICATE") * 50, ""),
        "key.pub": (armored("PUBLIC KEY"), ""),
        "url.txt": (f"postgres://app:{letters(9)}7@db.corp/x", "secret"),
        "url.md": ("postgres://app:password@db.corp/x", ""),
        "cvs.txt": (f"cvs://:pserver:me:{letters(9)}7@cvs.corp:/src", "secret"),
        "cvs.md": ("cvs://:pserver:anonymous@cvs.corp:/src", ""),
        "login.txt": (f"https://user:{letters(9)}7@db.corp/x", "secret"),
        "login.md": ("https://user:a%2Fb%40c@db.corp/x", ""),
        "suite.log": ("PASS: all/x86-64/pr1234a-x32\n", ""),
        "a/.env": (f"DB_PASSWORD={letters(9)}7\n", "secret"),
        "b/.env": ("PORT=3000\nDB_PASSWORD=${PASSWORD}\n", ""),
        ".netrc": ("machine a.test login me password swordfish\n", "secret"),
        "package-lock.json": (json.dumps({"integrity": f"sha512-{digest}"}), ""),
        "plot.ipynb": (json.dumps(notebook), ""),
    })


def test_random_bytes_that_hold_a_urls_marks_are_released(caller):
    assert_kinds(caller, {"weights.bin": (random.Random(13).randbytes(110 << 20), "")})


def test_the_shortest_base64_is_found_at_every_place(caller):
    """The search for base64 goes by blocks of 32 bytes, and reads what is left one by one."""
    coded = base64.b64encode(b"PASSWORD=hunter22").rstrip(b"=")
    files = {f"{before}-{after}.txt": b"." * before + coded + b"." * after
             for before in range(70) for after in (0, 9, 40)}
    assert_kinds(caller, {name: (content, "secret") for name, content in files.items()})
