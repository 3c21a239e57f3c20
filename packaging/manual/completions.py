"""The tables of the completion scripts, one function a shell."""
from collections.abc import Iterator
from shlex import quote

from help_pages import Flag, Page


def takes_paths(page: Page) -> bool:
    return any(word in page.operands for word in ("FILE", "PATH", "DIR", "SRC", "SOURCE", "CMD"))


def bash(pages: list[Page]) -> Iterator[str]:
    for page in pages:
        values = (f"[{name}]={quote('/' if flag.takes_path else ' '.join(flag.choices))}"
                  for flag in page.flags if flag.argument for name in flag.names)
        yield f"    {quote(page.name)})"
        yield f"        commands={quote(' '.join(page.commands))}"
        yield f"        flags={quote(' '.join(flag.name for flag in page.flags))}"
        yield f"        values=({' '.join(values)})"
        yield f"        paths={quote('yes' if takes_paths(page) else '')} ;;"


def zsh_escape(text: str, special: str) -> str:
    return "".join("\\" + each if each in special + "\\" else each for each in text)


def zsh_specifications(flag: Flag) -> Iterator[str]:
    action = ("_files" if flag.takes_path else
              f"({' '.join(flag.choices)})" if flag.choices else " ")
    value = f":{zsh_escape(flag.argument, ':')}:{action}" if flag.argument else ""
    for name in flag.names:
        joiner = "" if not flag.argument else "=" if name == flag.name else "+"
        yield f"*{name}{joiner}[{zsh_escape(flag.help, '[]:')}]{value}"


def zsh(pages: list[Page]) -> Iterator[str]:
    for page in pages:
        commands = (f"{name}:{summary}" for name, summary in page.commands.items())
        flags = [each for flag in page.flags for each in zsh_specifications(flag)]
        flags += ["*:file:_files"] if takes_paths(page) else []
        yield f"    {quote(page.name)})"
        yield f"        commands=({' '.join(map(quote, commands))})"
        yield f"        flags=({' '.join(map(quote, flags))}) ;;"


def fish_quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def fish_options(flag: Flag) -> str:
    letter = f" -s {flag.letter[1]}" if flag.letter else ""
    value = ("" if not flag.argument else " -r -F" if flag.takes_path else
             f" -x -a {fish_quote(' '.join(flag.choices))}")
    return f"-l {flag.name[2:]}{letter}{value} -d {fish_quote(flag.help)}"


def fish(pages: list[Page]) -> Iterator[str]:
    yield "set -g __cordon_pages " + " ".join(fish_quote(page.name) for page in pages)
    for page in pages:
        start = f"complete -c cordon -n {fish_quote('__cordon_is_at ' + page.name)}"
        if not takes_paths(page):
            yield f"{start} -f"
        for name, summary in page.commands.items():
            yield f"{start} -a {name} -d {fish_quote(summary)}"
        for flag in page.flags:
            yield f"{start} {fish_options(flag)}"
