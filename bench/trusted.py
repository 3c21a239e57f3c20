"""How much of our code, and which shared libraries, each program is made of."""
import re
import subprocess
from pathlib import Path

from timing import BUILD


def readelf(program: Path, *options: str) -> str:
    return subprocess.run(["readelf", *options, program], check=True, capture_output=True,
                          text=True).stdout


def sources(program: Path) -> set[Path]:
    """The C files that were linked in, by its debugging information."""
    units = readelf(program, "--debug-dump=info", "--dwarf-depth=1")
    return {(BUILD / name).resolve() for name in re.findall(r"\.\./src/\S+\.c$", units, re.M)}


def lines(files: set[Path]) -> int:
    return sum(path.read_text().count("\n") for path in files)


def main() -> None:
    programs = [path for path in sorted(BUILD.glob("cordon*"))
                if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    for program in programs:
        libraries = re.findall(r"Shared library: \[lib(\w+)", readelf(program, "--dynamic"))
        print(f"{program.name}: {lines(sources(program)):,} lines; loads",
              ", ".join(libraries) or "nothing")
    print(f"all: {lines(set().union(*map(sources, programs))):,} lines")
