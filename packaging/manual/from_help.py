"""Fills a template with what the built program's --help says.

Usage: from_help.py man|bash|zsh|fish TEMPLATE PROGRAM...
"""
import pathlib
import subprocess
import sys

import completions
import help_pages
import man_page

WRITERS = {"man": man_page.man, "bash": completions.bash, "zsh": completions.zsh,
           "fish": completions.fish}


def main(form: str, template: str, *program: str) -> None:
    version = subprocess.check_output([*program, "--version"], text=True).strip()
    lines = WRITERS[form](list(help_pages.read(program)))
    text = pathlib.Path(template).read_text(encoding="utf-8")
    filled = text.replace("@VERSION@", version).replace("@COMMANDS@", "\n".join(lines))
    sys.stdout.buffer.write(filled.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
