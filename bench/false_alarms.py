"""Counts what the gate holds in trees that have nothing to hide. With -v, lists the secrets."""
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

CORDON = Path(__file__).resolve().parent.parent / os.environ.get("CORDON_BUILD", "build") / "cordon"
TREES = ["/usr/include", "/usr/lib/python3.11", "/usr/share/doc",
         "/usr/lib/node_modules/npm/node_modules"]
KINDS = ["secret", "executable", "active", "autorun", "symlink", "path", "special", "uninspected",
         "bomb", "size"]


def outputs_of(tree: str) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory(prefix="cordon-bench-") as folder:
        result = subprocess.run([str(CORDON), "release", "--json", tree, f"{folder}/released"],
                                env={**os.environ, "CORDON_STATE": f"{folder}/state"},
                                capture_output=True, text=True, check=False)
    if result.returncode not in (0, 1):
        sys.exit(result.stderr)
    outputs: list[dict[str, Any]] = json.loads(result.stdout)["outputs"]
    return outputs


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")


def main(verbose: bool = False) -> None:
    print_row("Tree", "Files", *(f"`{kind}`" for kind in KINDS))
    print_row(*["---"] * (len(KINDS) + 2))
    secrets = []
    for tree in filter(os.path.isdir, TREES):
        outputs = outputs_of(tree)
        findings = [(output["path"], found) for output in outputs for found in output["findings"]]
        counts = Counter(found["kind"] for _, found in findings)
        print_row(f"`{tree}`", len(outputs), *(counts[kind] for kind in KINDS))
        secrets += [f"{tree}/{path}: {found['detail']}" for path, found in findings
                    if found["kind"] == "secret"]
    if verbose:
        print("", *secrets, sep="\n")


if __name__ == "__main__":
    main(verbose="-v" in sys.argv[1:])
