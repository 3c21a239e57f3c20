"""The man page and the completions, in the real programs, against what --help says."""
import os
import pty
import re
import select
import shlex
import subprocess

import pytest

from harness import BUILD, PATH

MADE = BUILD / "packaging"
ENV = {"PATH": f"{BUILD}:{PATH}", "LANG": "C.UTF-8", "TERM": "dumb", "MANWIDTH": "400"}
# Each prints what it would offer for the line in $1, one a line.
BASH = f"""
source {shlex.quote(str(MADE))}/cordon.bash
compopt() {{ compgen -f -- "${{COMP_WORDS[-1]}}"; }}
read -ra COMP_WORDS <<< "${{1//=/ = }}"
[[ $1 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
_cordon
printf '%s\\n' "${{COMPREPLY[@]}}"
"""
FISH = f"source {shlex.quote(str(MADE))}/cordon.fish; complete -C $argv[1]"
# zsh completes only at a terminal.
ZSH = f"""
fpath=({shlex.quote(str(MADE))} $fpath)
autoload compinit && compinit -C
compadd() {{
    local -a found
    (( ${{@[(I)-[OAD]]}} )) || {{ builtin compadd -O found "$@"; print -l -- $found >> ~/offers }}
    builtin compadd "$@"
}}
offer() {{ _main_complete; compstate[list]= compstate[insert]=; print FINISHED }}
zle -C offer complete-word offer
bindkey '^I' offer
PROMPT=READY
"""


def help_of(words):
    return subprocess.check_output([BUILD / "cordon", *words, "--help"], text=True)


def commands_of(words):
    return re.findall(r"^  ([a-z][\w-]*) ", help_of(words).split("Example:")[0], re.M)


def flags_of(words):
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_of(words), re.M)


def pages(words=()):
    yield words
    for command in commands_of(words):
        yield from pages((*words, command))


def read_until(terminal, word):
    seen = b""
    while word not in seen:
        assert select.select([terminal], [], [], 30)[0], seen
        seen += os.read(terminal, 4096)


def ask_zsh(line, options):
    home = options["cwd"]
    (home / ".zshrc").write_text(ZSH)
    (home / "offers").write_text("")
    terminal, inside = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", "zsh", "--no-globalrcs", "-i"], stdin=inside,
                          stdout=inside, stderr=inside, **options) as shell:
        try:
            read_until(terminal, b"READY")
            os.write(terminal, line.encode() + b"\t")
            read_until(terminal, b"FINISHED")
        finally:
            shell.kill()
            os.close(terminal)
            os.close(inside)
    return (home / "offers").read_text()


@pytest.fixture(params=["bash", "zsh", "fish"])
def offers(request, tmp_path):
    options = {"cwd": tmp_path, "env": {**ENV, "HOME": str(tmp_path)}}
    (tmp_path / "notes.yaml").touch()

    def ask(line):
        if request.param == "zsh":
            text = ask_zsh(line, options)
        else:
            script = [BASH, "bash"] if request.param == "bash" else [FISH]
            text = subprocess.check_output([request.param, "-c", *script, line], text=True,
                                           **options)
        return {each.split("\t")[0].split("=")[-1] for each in text.splitlines() if each}

    return ask


def test_a_shell_offers_every_command_and_flag(offers):
    assert {("run",), ("serve",), ("session", "exec"), ("image", "pull")} < set(pages())
    for words in pages():
        line = " ".join(("cordon", *words, ""))
        if commands_of(words):
            assert offers(line) == set(commands_of(words)), line
        else:
            assert offers(line + "--") == set(flags_of(words)), line


@pytest.mark.parametrize("line, expected", [
    ("cordon run --isolation ", "native gvisor vm"),
    ("cordon run --json --isolation=g", "gvisor"),
    ("cordon run --profile no", "notes.yaml"),
    ("cordon run --memory no", ""),
    ("cordon audit no", "notes.yaml"),
    ("cordon run --workdir image --no-s", "--no-stdin"),
    ("cordon run -- ls --no-s", ""),
])
def test_a_shell_offers_the_values_that_fit(offers, line, expected):
    assert offers(line) == set(expected.split())


def test_the_man_page_has_every_line_of_every_help():
    shown = subprocess.run(["man", "--warnings", "-l", MADE / "cordon.1"], env=ENV, text=True,
                           capture_output=True, check=True)
    assert shown.stderr == ""
    text = " ".join(shown.stdout.split())
    lines = [" ".join(line.removeprefix("Usage: ").split())
             for words in pages() if words for line in help_of(words).splitlines()]
    assert len(lines) > 200 and [line for line in lines if line not in text] == []
