"""Active content is held, and what only looks like it is released."""
import base64
import ctypes
import ctypes.util
import json
import struct

import matplotlib.figure
import openpyxl
import pandas

from documents import (compound_file, images, markdown, notebook, open_document, output_cell,
                       package, pdf, relationship, sheet_formula, svg, word_field)

SCRIPT = "<script>go()</script>"
FAR = "https://far.example/x"


def findings(caller, files):
    for name, content in files.items():
        caller.write(f"src/{name}", content)
    result = caller("release", "--json", "src", "dest")
    assert result.returncode in (0, 1), result.stderr
    found = {output["path"]: output["findings"] for output in json.loads(result.stdout)["outputs"]}
    for name in files:
        assert (caller.folder / "dest" / name).exists() == (not found[name]), name
    return found


def check(caller, cases):
    """Each case is a name, a content, and the one kind of finding that it gets, or None."""
    named = {f"{number}/{name}": case for number, (name, *case) in enumerate(cases)}
    found = findings(caller, {name: content for name, (content, _) in named.items()})
    wrong = [f"{name}: {content[:200]!r} should be {kind}: {found[name]}"
             for name, (content, kind) in named.items()
             if [finding["kind"] for finding in found[name]] != ([kind] if kind else [])]
    assert not wrong, "\n".join(wrong)


def pairs(name, rows, build=lambda content: content):
    """Each row is something active and its near miss."""
    return [(name, build(content), kind)
            for row in rows for content, kind in zip(row, ("active", None), strict=True)]


def test_pages_are_held_for_what_runs_or_loads(caller):
    check(caller, pairs("a.html", [
        (SCRIPT, "&lt;script&gt;go()&lt;/script&gt;"),
        ("<ScRiPt/src=a.js>", f"<!-- {SCRIPT} -->"),
        (f"<!-->{SCRIPT}-->", f"<textarea>{SCRIPT}</textarea>"),
        ("<script type=module></script>", '<script type="application/ld+json">{}</script>'),
        ("<script x:type=text/plain></script>", f'<p title="{SCRIPT}">'),
        ("<img src=a.png onerror=go()>", "<img src=a.png alt='onerror=go()'>"),
        ("<p>a<body/ONLOAD = go()>", "if a<b only then b>a"),
        ("<a href=javascript:go()>", f"<a href={FAR}>javascript:</a>"),
        ("<a href=' &#x6a;ava&Tab;script&colon;go()'>", "<a href='./javascript:go()'>"),
        ("<a href='\x01&#1;java\nscript:go()'>", "<a href=mailto:a@far.example>"),
        ("<a href=VBScript:go>", "<a href=#top>"),
        ("<a href='data:text/html,x'>", "<a href='data:text/csv,x'>"),
        ("<a href='data:image/svg+xml,x'>", "<img src='data:image/svg+xml,x'>"),
        ("<iframe src=b.html></iframe>", "<p>iframe</p>"),
        ("<frameset><frame src=b.html>", "<framed>"),
        ("<object data=b></object>", "<data value=b>"),
        ("<embed src=b>", "<em>bed</em>"),
        ("<x-y srcdoc=b>", "<x-y doc=b>"),
        ("<meta http-equiv=Refresh content=0>", "<meta name=refresh content=0>"),
        (f"<base href={FAR}>", "<base target=_blank>"),
        (f"<form action={FAR}>", "<form action=search.html>"),
        (f"<button formaction={FAR}>", "<form><button>"),
        (f"<img src={FAR}>", "<img src=plots/a.png>"),
        (r"<img src=\\far.example/x>", "<img src=/a.png>"),
        (f"<img srcset='a.png 1x,{FAR} 2x'>", "<img srcset='data:image/jpeg;base64,//9j 2x'>"),
        (f"<video poster={FAR}>", "<video poster=a.png>"),
        (f"<link rel=stylesheet href={FAR}>", f"<link rel=canonical href={FAR}>"),
        (f"<link rel='alternate stylesheet' href={FAR}>", "<link rel=stylesheet href=a.css>"),
        (f"<p style='background:url({FAR})'>", "<p style='background:url(a.png)'>"),
        (rf"<style>p{{background:\75 R\l( '{FAR}')}}</style>", f"<p>url({FAR})</p>"),
        (rf"<style>@\69mport/**/'{FAR}'</style>", f"<style>@namespace a url({FAR});</style>"),
        (f"<style>p{{background:image-set('{FAR}' 1x)}}</style>",
         f"<style>a[href='{FAR}']{{color:rgb(0,0,0)}}</style>"),
        ('<noscript><p title="</noscript><img onerror=go()>">', "<noscript>Hello</noscript>"),
        (f"<template>{SCRIPT}</template>", "<template><p></template>"),
        ("<select><img onerror=go()></select>", "<select><option>a</select>"),
        ("<svg><style><img onerror=go()></style>", "<svg><style>a>b{}</style></svg>"),
        (f"<svg><style>@im<!-- -->port '{FAR}'</style>", "<svg><style><![CDATA[a{}]]></style>"),
        (f"<svg><style>@im<![CDATA[port]]> '{FAR}'</style>",
         "<svg><style>/* <![CDATA[ */ a{} /* ]]> */</style>"),
        ("<math><a xlink:href=javascript:go()>", "<math><mi>x</mi></math>"),
        (f"<!--{SCRIPT}--><a href='\x01javascript:go()'>", f"<!--{SCRIPT}--><xmp>{SCRIPT}"),
        ("</><embed>", "</><p>"),
        ("<div>" * 200000 + SCRIPT, "<div>" * 200000),
    ]))


def test_a_page_is_known_by_its_name_or_its_start(caller):
    check(caller, [
        ("A.HTM", f"plain words {SCRIPT}", "active"),
        ("a.txt", f"plain words {SCRIPT}", None),
        ("a.txt", f"\n<!-- a --><!DOCTYPE html>{SCRIPT}", "active"),
        ("a", SCRIPT, "active"),
        ("a.png", svg(SCRIPT), "active"),
        ("a.py", f"print('{SCRIPT}')", None),
        ("a.json", json.dumps({"html": SCRIPT}), None),
        ("a.md", f"<p align=center><img src={FAR}></p>", None),
        ("a.vue", SCRIPT, None),
        ("a.html", "", None),
    ])


def test_an_encoding_hides_nothing(caller):
    rows = [(f"<html>é{SCRIPT}", "<html>é<p>Hello")]
    check(caller, [
        *(case for name in ("a.html", "a.txt")
          for encoding in ("utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-8-sig", "latin-1")
          for case in pairs(name, rows, lambda text: text.encode(encoding))),
        *pairs("a.svg", [(SCRIPT, "<g/>")], lambda body: svg(body).encode("utf-16")),
        *pairs("a.csv", [("a\t=1+1", "a\t-1")], lambda text: text.encode("utf-16")),
        ("a.html", f"<\0p\0{SCRIPT}", "active"),
        ("a.html", f"\ufeff\0{SCRIPT}".encode("utf-16-le"), "active"),
        ("a.html", "<meta charset=utf-7>+ADw-script+AD4-", "uninspected"),
        ("a.html", "<scr\x1b(Bipt>go()</script>", "uninspected"),
        ("a.html", "<meta charset=windows-1252>Hello", None),
        ("a.html", "<a" * 100000, "uninspected"),
    ])


def test_drawings_and_other_xml(caller):
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    xslt = '<x:transform xmlns:x="http://www.w3.org/1999/XSL/Transform">{}</x:transform>'
    check(caller, [
        *pairs("a.svg", [
            (SCRIPT, f"<text><![CDATA[{SCRIPT}]]></text>"),
            ('<g onclick="go()"/>', '<g opacity="1"/>'),
            ('<a xlink:href="java&#115;cript:go()"/>', f'<a xlink:href="{FAR}"/>'),
            (f'<use href="{FAR}#a"/>', '<use href="#a"/>'),
            ('<use href="data:image/svg+xml,x"/>', '<image href="data:image/png;base64,AA"/>'),
            (f'<image xlink:href="{FAR}"/>', '<image href="a.png"/>'),
            ('<set attributeName="href" to="javascript:go()"/>', '<set attributeName="x" to="1"/>'),
            (f'<g fill="url({FAR})"/>', '<g fill="url(#a)"/>'),
            (f'<style>@im<!-- -->port "{FAR}";</style>', "<style>*{fill:red}</style>"),
            ('<foreignObject><iframe xmlns="http://www.w3.org/1999/xhtml"/></foreignObject>',
             '<foreignObject><p xmlns="http://www.w3.org/1999/xhtml"/></foreignObject>'),
        ], svg),
        *pairs("a.svg", [
            (f'<!DOCTYPE svg [<!ENTITY a "{SCRIPT}">]>', '<!DOCTYPE svg [<!ENTITY a "b">]>'),
            ('<!DOCTYPE svg [<!ENTITY a SYSTEM "b">]>', f'<!DOCTYPE svg SYSTEM "{FAR}">'),
        ], lambda prolog: svg("&a;", prolog)),
        *pairs("a.xml", [
            ('<a><h:script xmlns:h="http://www.w3.org/1999/xhtml"/></a>', f"<a>{SCRIPT}</a>"),
            ('<?xml-stylesheet type="text/xsl" href="a"?><a/>',
             '<?xml-stylesheet type="text/css" href="a"?><a/>'),
        ]),
        *pairs("a.xsl", [(SCRIPT, "<p/>"), ('<x:element name="script"/>', '<x:element name="p"/>')],
               xslt.format),
        *pairs("a.xhtml", [(SCRIPT, "<p/>")], "<html>{}</html>".format),
        ("a.svg", svg("&e9;", f'<!DOCTYPE svg [<!ENTITY e0 "ha">{laughs}]>'), "bomb"),
        ("a.svg", svg("<g>"), "uninspected"),
        ("a.xml", "<a><b></a>", None),
        ("a.svg", svg("", '<?xml version="1.0" encoding="windows-1252"?>'), None),
    ])


def test_notebooks_are_held_for_what_a_viewer_renders(caller):
    check(caller, [
        *pairs("a.ipynb", [
            (("text/html", ["<scr", "ipt>go()</script>"]), ("text/plain", SCRIPT)),
            (("image/svg+xml", svg(SCRIPT)), ("image/svg+xml", svg("<g/>"))),
            (("application/javascript", "go()"), ("application/json", {"javascript": 1})),
            (("application/vnd.jupyter.widget-view+json", {}), ("text/latex", "x")),
            (("text/markdown", SCRIPT), ("text/markdown", "# Title")),
        ], lambda output: notebook(output_cell(*output))),
        *pairs("a.ipynb", [
            (f"Text {SCRIPT}", f"Text `{SCRIPT}`"),
            (f"<div>\n```\n{SCRIPT}\n```", f"<b>a</b>\n\n```html\n{SCRIPT}\n```"),
            (f"```\na\n```\n{SCRIPT}", "a < b"),
            ('<img title="`" onerror=go() alt="`">', "<img src=a.png>"),
            ("[a](javascript:go())", f"[a]({FAR})"),
        ], markdown),
        ("a.ipynb", notebook({"cell_type": "code", "source": SCRIPT, "outputs": []}), None),
        ("a.ipynb", "\ufeff" + markdown("Hello"), None),
        ("a.json", markdown(SCRIPT), "active"),
        ("a.ipynb", '{"cells": [', "uninspected"),
    ])


def test_tables_are_held_for_formulas(caller):
    check(caller, [
        *pairs("a.csv", [
            ("=1+1", "-42"), ("@SUM(A1:A2)", "@handle"), ("-2+3+cmd|' /C go'!A0", "-1e-5"),
            ("+1+1", "+3.5"), ('"=1+1"', '"a,=1+1"'), ("  =A1", "a=1"), ("x;=1+1", "-1,5;-2,5"),
            ("x\t=1+1", "-"), ('+HYPERLINK("a")', "+1 (555) 010-0199"), ("-SUM (A1)", "-inf"),
            ('"\n=A1"', "- a bullet (with a note)"), ("x\r=A1", "====="), ("-1*2", "-1.5e+10"),
        ], "name,value\r\nfirst,{}\r\n".format),
        *pairs("a.csv", [("\ufeff=1+1", "\ufeff-1"), ("sep=|\na|=1+1", "a|=1+1")]),
        *pairs("a.csv", [("-1,5+2,5+DDE(1)", "-1.5,POINT(1 2)"), ('-"a,b"&DDE(1)', "-1,+2"),
                         ("-log(DDE(1))", "-log10(p)"), ("-1\t+DDE(1)", "-1.5\t2\tf(x)"),
                         ("-A1 A1+WEBSERVICE(A2)", "- fixed the item(s)")]),
        *pairs("a.tsv", [("a\t=1+1", "a,=1+1")]),
        ("a.txt", "=1+1", None),
    ])


def test_pdf_actions_and_attachments(caller):
    link = "/Annots [<< /Subtype /Link /A << {} >> >>]".format
    web = f"/S /URI /URI ({FAR})"
    check(caller, [
        *pairs("a.pdf", [
            ("/Names << /JavaScript << /Names [(a) << /S /JavaScript /JS (go) >>] >> >>",
             "/Lang (/JavaScript /JS)"),
            ("/OpenAction << /S /J#61vaScript /#4aS (go) >>", "/OpenAction [3 0 R /Fit]"),
            (f"/OpenAction << {web} >>", "/OpenAction << /S /GoTo /D [3 0 R /Fit] >>"),
            (f"/OpenAction << /S /GoTo /Next << {web} >> >>", "/PageMode /UseOutlines"),
            ("/AF [<< /EF << /F 4 0 R >> >>]", "/Names << /EmbeddedFiles << /Names [] >> >>"),
            ("/AcroForm << /XFA 4 0 R >>", "/AcroForm << /Fields [] >>"),
        ], pdf),
        *pairs("a.pdf", [
            (link("/S /Launch /F (go)"), link(web)),
            (link("/S /URI /URI (javascript:go)"), link("/S /Named /N /NextPage")),
            (f"/AA << /O << {web} >> >>", "/AA << /O << /S /GoTo >> >>"),
            ("/Annots [<< /Subtype /RichMedia >>]", "/Annots [<< /Subtype /Text >>]"),
        ], lambda page: pdf(page=page)),
        *pairs("a.bin", [("<< /S /Launch >>", "<< /S /GoTo >>")],
               lambda action: pdf(page="/Annots [<< /A 5 0 R >>]", packed=action)),
        ("a.pdf", pdf()[:-60], "uninspected"),
        ("a.py", "MAGIC = '%PDF-1.4'", None),
    ])


def test_an_encrypted_pdf_is_read_if_it_opens_without_a_password(caller):
    qpdf = ctypes.CDLL(ctypes.util.find_library("qpdf"))

    def encrypted(content, password):
        locked = caller.folder / "locked.pdf"
        job = {"inputFile": str(caller.write("plain.pdf", content)), "outputFile": str(locked),
               "encrypt": {"userPassword": password, "ownerPassword": "owner", "256bit": {}}}
        assert qpdf.qpdfjob_run_from_json(json.dumps(job).encode()) == 0
        return locked.read_bytes()

    check(caller, [
        ("a.pdf", encrypted(pdf(), ""), None),
        ("a.pdf", encrypted(pdf("/OpenAction 5 0 R", packed="<< /S /Launch >>"), ""), "active"),
        ("a.pdf", encrypted(pdf(), "word"), "uninspected"),
    ])


def test_pdf_streams_count_against_the_budget(caller):
    caller.write("src/a.pdf", pdf(content=bytes(8 << 20)))
    assert caller("release", "src", "roomy").returncode == 0
    result = caller("release", "--json", "--max-size", "1M", "src", "tight")
    assert json.loads(result.stdout)["outputs"][0]["findings"][0]["kind"] == "bomb"


def test_zipped_office_documents(caller):
    check(caller, [
        *pairs("a.docx", [
            ("word/vbaProject.bin", "word/media/a.bin"),
            ("xl/macrosheets/a.bin", "xl/worksheets/a.bin"),
            ("word/activeX/activeX1.bin", "docs/activeX.txt"),
            ("word/embeddings/oleObject1.bin", "model/embeddings/a.bin"),
            ("xl/externalLinks/a.bin", "xl/links.bin"),
            ("Basic/Standard/Module1.xml", "Basic/script-lc.xml"),
            ("Scripts/python/a.py", "scripts/python/a.py"),
        ], lambda member: package({member: "<a/>"})),
        *pairs("a.docx", [
            (("attachedTemplate", FAR), ("hyperlink", FAR)),
            (("vbaProject", "renamed.dat", "Internal"), ("image", "a.png", "Internal")),
        ], lambda row: relationship(*row)),
        *pairs("a.docx", [((" DD", "EAUTO go"), (" PA", "GE "))], lambda row: word_field(*row)),
        *pairs("a.xlsx", [("cmd|'go'!A0", 'A1&amp;"a|b!"'), ("_xlfn.WEBSERVICE(A1)", "SUM(A1)")],
               sheet_formula),
        *pairs("a.odt", [("<script:event-listener/>", "<office:scripts/>")],
               lambda body: package({"content.xml": open_document(body)})),
    ])


def test_flat_and_binary_office_documents(caller):
    def sheet(kind):
        return compound_file("Workbook", struct.pack("<HHIBB", 0x85, 6, 0, 0, kind))

    def slides(record):
        records = struct.pack("<HHIHHI", 15, 1000, 8, 0, record, 0)
        return compound_file("PowerPoint Document", records)

    check(caller, [
        *pairs("a.fodt", [
            ("<script:event-listener/>", "<office:script/>"),
            (f'<draw:image xlink:href="{FAR}"/>', f'<text:a xlink:href="{FAR}"/>'),
            ('<text:section-source xlink:href="../b.odt"/>', '<draw:image xlink:href="P/a.png"/>'),
            ("<office:dde-source/>", '<table:table-cell table:formula="of:=SUM([.A1])"/>'),
        ], open_document),
        *pairs("a.doc", [("_VBA_PROJECT", "WordDocument")], compound_file),
        *pairs("a.doc", [(b"\x13 DDEAUTO go", b"\x13 PAGE ")],
               lambda text: compound_file("WordDocument", bytes(64) + text)),
        *pairs("a.xls", [(1, 0)], sheet),
        *pairs("a.ppt", [(0x1011, 0x0FA0)], slides),
        ("a.docx", compound_file("EncryptedPackage"), "uninspected"),
        ("a.doc", compound_file("WordDocument", loops=True), "uninspected"),
        *pairs("a.doc", [
            (r"{\object\objemb{\*\objdata 00}}", r"an object, \\objdata"),
            (r"{\field{\*\fldinst {\b D}\'44EAUTO go}}", r"{\field{\*\fldinst PAGE}{\fldrslt 1}}"),
        ], lambda body: r"{\rtf1 " + body + "}"),
    ])


def test_an_image_of_absurd_size_is_a_bomb(caller):
    check(caller, [(f"a.{ending}", header, kind) for side, kind in ((60000, "bomb"), (8000, None))
                   for ending, header in images(side).items()])


def test_what_ordinary_libraries_write_is_released(caller):
    folder = caller.write("src/empty.txt").parent
    figure = matplotlib.figure.Figure()
    figure.subplots().imshow([[1, 2], [3, 4]])
    for ending in ("svg", "pdf", "png", "jpg", "tif"):
        figure.savefig(folder / f"plot.{ending}")
    book = openpyxl.Workbook()
    book.active.append([1, "=SUM(A1:A1)", "link"])
    book.active["C1"].hyperlink = FAR
    book.save(folder / "book.xlsx")
    frame = pandas.DataFrame({"a": [-1.5, float("-inf")], "b": [SCRIPT, "@name"]})
    picture = base64.b64encode((folder / "plot.png").read_bytes()).decode()
    found = findings(caller, {
        "frame.html": frame.to_html(), "frame.csv": frame.to_csv(),
        "work.ipynb": notebook(output_cell("text/html", frame._repr_html_()),
                               output_cell("image/svg+xml", (folder / "plot.svg").read_text()),
                               output_cell("image/png", picture)),
    })
    assert len(found) == 10 and not any(found.values()), found


def test_large_files_are_read_to_their_end(caller):
    table = "<table>" + '<tr><td class="n">1.5</td><td>text</td></tr>\n' * 700000
    pictures = [output_cell("image/png", "AAAA" * 250000)] * 50
    rows = "a,-1.5,text\n" * 1000000
    check(caller, [
        *pairs("a.html", [(table + SCRIPT, table)]),
        *pairs("a.csv", [(rows + "=1+1", rows)]),
        *pairs("a.ipynb", [(SCRIPT, "<p>")],
               lambda page: notebook(*pictures, output_cell("text/html", page))),
    ])


def test_a_finding_names_the_construct_and_its_place(caller):
    found = findings(caller, {"a.html": f"<p>\n\n{SCRIPT}", "a.csv": "a\n=1+1\nb\n",
                              "a.ipynb": markdown(SCRIPT)})
    assert {name: finding["detail"] for name, (finding,) in found.items()} == {
        "a.html": "<script> on line 3", "a.csv": "a formula on line 2",
        "a.ipynb": "cell 1: <script> on line 1"}
