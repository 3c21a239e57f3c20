"""Builds small documents of each format that the gate reads."""
import io
import json
import struct
import zipfile
import zlib

OOXML = "http://schemas.openxmlformats.org"
ODF = "urn:oasis:names:tc:opendocument:xmlns"


def svg(body, prolog=""):
    return (f'{prolog}<svg xmlns="http://www.w3.org/2000/svg" '
            f'xmlns:xlink="http://www.w3.org/1999/xlink">{body}</svg>')


def notebook(*cells):
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, indent=1)


def output_cell(kind, value):
    return {"cell_type": "code", "source": [],
            "outputs": [{"output_type": "display_data", "data": {kind: value}}]}


def markdown(text):
    return notebook({"source": text.splitlines(True), "cell_type": "markdown"})


def pdf_stream(data, entries=""):
    packed = zlib.compress(data)
    head = f"<< {entries} /Filter /FlateDecode /Length {len(packed)} >>\nstream\n"
    return head.encode() + packed + b"\nendstream"


def pdf(catalog="", page="", packed="null", content=b""):
    """Object 5 is `packed`, and lies in an object stream."""
    objects = {
        1: f"<< /Type /Catalog /Pages 2 0 R {catalog} >>".encode(),
        2: b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        3: f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 9 9] /Contents 4 0 R {page} >>".encode(),
        4: pdf_stream(content),
        6: pdf_stream(f"5 0 {packed} ".encode(), "/Type /ObjStm /N 1 /First 4"),
    }
    body, rows = b"%PDF-1.5\n", {0: (0, 0, 255), 5: (2, 6, 0)}
    for number, text in objects.items():
        rows[number] = (1, len(body), 0)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, text)
    rows[7] = (1, len(body), 0)
    table = b"".join(struct.pack(">BIB", *rows[number]) for number in sorted(rows))
    table = pdf_stream(table, "/Type /XRef /Size 8 /W [1 4 1] /Root 1 0 R")
    return body + b"7 0 obj\n%s\nendobj\nstartxref\n%d\n%%%%EOF\n" % (table, len(body))


def package(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def relationship(kind, target, mode="External"):
    return package({"word/_rels/document.xml.rels": (
        f'<Relationships xmlns="{OOXML}/package/2006/relationships"><Relationship Id="a" '
        f'Type="{OOXML}/officeDocument/2006/relationships/{kind}" Target="{target}" '
        f'TargetMode="{mode}"/></Relationships>')})


def word_field(*pieces):
    runs = "".join(f"<r><instrText>{piece}</instrText></r>" for piece in pieces)
    return package({"word/document.xml": (
        f'<document xmlns="{OOXML}/wordprocessingml/2006/main"><r><fldChar/></r>{runs}'
        "</document>")})


def sheet_formula(formula):
    return package({"xl/worksheets/sheet1.xml": (
        f'<worksheet xmlns="{OOXML}/spreadsheetml/2006/main"><c><f>{formula}</f></c></worksheet>')})


def open_document(body):
    spaces = " ".join(f'xmlns:{name}="{ODF}:{name}:1.0"'
                      for name in ("office", "script", "text", "draw", "table"))
    return (f'<?xml version="1.0"?><office:document {spaces} '
            f'xmlns:xlink="http://www.w3.org/1999/xlink">{body}</office:document>')


def compound_file(name, content=b"", loops=False):
    """One stream: the allocation table is sector 0, the directory 1, and the stream 2 to 9."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(title, kind, child, start, size):
        wide = title.encode("utf-16-le") + b"\0\0"
        return struct.pack("<64sHBBIII36xIQ", wide, len(wide), kind, 1, free, free, child, start,
                           size)

    header = struct.pack("<8s16x5H6x10I", bytes.fromhex("d0cf11e0a1b11ae1"), 62, 3, 0xFFFE, 9, 6,
                         0, 1, 1, 0, 4096, end, 0, end, 0, 0)
    table = struct.pack("<10I", 0xFFFFFFFD, 1 if loops else end, *range(3, 10), end)
    directory = entry("Root Entry", 5, 1, end, 0) + entry(name, 2, free, 2, 4096)
    return (header.ljust(512, b"\xff") + table.ljust(512, b"\xff") + directory.ljust(512, b"\0")
            + content.ljust(4096, b"\0"))


def images(side):
    """Headers that declare a square of that side."""
    return {
        "png": b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII5B4x", 13, b"IHDR", side, side, 8, 2, 0, 0,
                                                  0),
        "gif": b"GIF89a" + struct.pack("<HH3x", side, side) + b";",
        "frame.gif": b"GIF89a" + struct.pack("<HH3xc4xHH3x", 1, 1, b",", side, side) + b";",
        "jpg": b"\xff\xd8\xff\xe1\xff\xff" + bytes(65533) + struct.pack(">HHBHH", 0xFFC0, 17, 8,
                                                                        side, side),
        "bmp": b"BM" + struct.pack("<12xIii28x", 40, side, -side),
        "webp": b"RIFF\0\0\0\0WEBPVP8X" + bytes(8) + 2 * (side - 1).to_bytes(3, "little"),
        "tif": b"MM\0*" + struct.pack(">IHHHIIHHIH2xI", 8, 2, 256, 4, 1, side, 257, 3, 1, side, 0),
    }
