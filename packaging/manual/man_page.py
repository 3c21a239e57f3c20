"""The commands' part of cordon(1)."""
from collections.abc import Iterator

from help_pages import Page

# roff would print typographic forms of these, which a shell does not understand.
ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "`": r"\(ga",
                         "~": r"\(ti", "^": r"\(ha"})


def text(plain: str) -> str:
    return r"\&" + plain.translate(ESCAPES)


def section(page: Page) -> Iterator[str]:
    if page.words:
        yield f'.SS "{text(page.name)}"'
        yield rf"\fB{text(page.usage)}\fR"
        for line in page.summary:
            yield from (".PP", text(line))
    for name, summary in page.commands.items():
        yield from (".TP", rf"\fB{text(name)}\fR", text(summary))
    for flag in page.flags:
        argument = rf" \fI{text(flag.argument)}\fR" if flag.argument else ""
        yield from (".TP", rf"\fB{text(', '.join(flag.names))}\fR{argument}", text(flag.help))
    yield from (".PP", "Example:", ".IP", "\n.br\n".join(map(text, page.example)))


def man(pages: list[Page]) -> Iterator[str]:
    for page in pages:
        yield from section(page)
