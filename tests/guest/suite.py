"""Runs the end-to-end tests on cgroup v2: as root in one guest, and as its logged-in user in
another. From tests/:

    python3 -m guest.suite [test_limits.py ...]
"""
import concurrent.futures
import shlex
import sys

import roots
from guest import boot, image

NEEDED = ("LICENSE", "README.md", "docs", "build/kernel", "build/mcp-clients", "build/dev-tools",
          "build/roots")
FILE_SECONDS = 3600


def packages() -> list[str]:
    lines = [line.split() for line in (image.ROOT / "tools/packages").read_text().splitlines()]
    return [name for group, *names in lines if group in ("test", "vm") for name in names]


def run_as(name: str, files: list[str]) -> bool:
    passed = True
    with boot(packages=packages(), memory="6G", more_files=NEEDED) as guest:
        guest.root.output("chown tester /opt/cordon /opt/cordon/build/roots/lock")
        for file in files:
            done = getattr(guest, name).run(
                "cd /opt/cordon && CORDON_TEST_EMULATED=1 "
                f"python3 -m pytest --caller={name} --tb=short "
                + shlex.quote(f"tests/e2e/{file}"), FILE_SECONDS)
            print(f"{file} as {name}:\n{done.stdout}{done.stderr}", flush=True)
            passed &= done.returncode == 0
    return passed


def main() -> int:
    files = sys.argv[1:] or sorted(path.name for path in image.ROOT.glob("tests/e2e/test_*.py"))
    roots.debian()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        return not all(list(pool.map(run_as, ("root", "user"), (files, files))))


if __name__ == "__main__":
    sys.exit(main())
