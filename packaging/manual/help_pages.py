"""Reads every page of `cordon --help`. A line that it cannot place is an error."""
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

# Two spaces end the first column, unless it is too long for its width.
FLAG = re.compile(r"  (?:(-\w), )?(--[\w-]+)(?: (\S.*?))?  +(\S.*)")
LONG_FLAG = re.compile(r"  (?:(-\w), )?(--[\w-]+) ('.*?'|\S+) (\S.*)")
COMMAND = re.compile(r"  ([a-z][\w-]*) +(\S.*)")


@dataclass
class Flag:
    letter: str
    name: str
    argument: str
    help: str

    @property
    def names(self) -> list[str]:
        return [name for name in (self.letter, self.name) if name]

    @property
    def choices(self) -> list[str]:
        is_choice = re.fullmatch(r"[a-z0-9-]+(\|[a-z0-9-]+)+", self.argument)
        return self.argument.split("|") if is_choice else []

    @property
    def takes_path(self) -> bool:
        return bool(re.match(r"(FILE|PATH|DIR)\b", self.argument))


@dataclass
class Page:
    words: tuple[str, ...]
    usage: str = ""
    summary: list[str] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    commands: dict[str, str] = field(default_factory=dict)
    example: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " ".join(("cordon", *self.words))

    @property
    def operands(self) -> str:
        return self.usage.partition("[flags]")[2].strip()


def parse(words: tuple[str, ...], text: str) -> Page:
    body, _, example = text.partition("\nExample:\n")
    first, *lines = body.splitlines()
    page = Page(words, first.removeprefix("Usage: "))
    if not page.usage.startswith(page.name + " "):
        raise ValueError(f"the help of {page.name} starts with: {first}")
    page.example = [line.strip() for line in example.splitlines()]
    for line in filter(None, lines):
        if found := FLAG.fullmatch(line) or LONG_FLAG.fullmatch(line):
            page.flags.append(Flag(*found.groups("")))
        elif not page.flags and (found := COMMAND.fullmatch(line)):
            page.commands[found[1]] = found[2]
        elif not line.startswith(" "):
            page.summary.append(line)
        else:
            raise ValueError(f"the help of {page.name} has a line of no known form: {line}")
    return page


def read(program: Sequence[str], words: tuple[str, ...] = ()) -> Iterator[Page]:
    """The page of `words`, and then those of its commands."""
    text = subprocess.check_output([*program, *words, "--help"], encoding="utf-8",
                                   stdin=subprocess.DEVNULL)
    page = parse(words, text)
    yield page
    for command in page.commands:
        yield from read(program, (*words, command))
