"""Grades other sandboxes with `cordon verify --runner`, as an ordinary user."""
import collections
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import BUILD

ORDINARY_UID = 61234
RUNNERS = {
    "No sandbox": "{}",
    "Careless bubblewrap": "bwrap --dev-bind / / --unshare-pid {}",
    "Careful bubblewrap":
        "bwrap --unshare-all --unshare-user --disable-userns --die-with-parent --new-session "
        "--clearenv --ro-bind /usr /usr --proc /proc --dev /dev --size 536870912 --tmpfs /tmp "
        "--chdir /tmp --ro-bind {probe} {probe} --remount-ro / {}",
    "Rootless runc": "/usr/bin/python3 FOLDER/runc_runner.py {probe} {}",
    "cordon": "",
}


def grade(folder: Path, runner: str) -> list[str]:
    words = ["--runner", runner.replace("FOLDER", str(folder))] if runner else []
    user = ORDINARY_UID if os.geteuid() == 0 else None
    result = subprocess.run([str(folder / "cordon"), "verify", "--json", *words], cwd=folder,
                            user=user, group=user, stdout=subprocess.PIPE, check=False,
                            env={"PATH": "/usr/bin:/usr/sbin", "HOME": str(folder / "home")})
    report = json.loads(result.stdout)
    counts = collections.Counter((check["line"], check["verdict"]) for check in report["checks"])
    return [f"{counts[line['id'], 'pass']} / {counts[line['id'], 'fail']} / "
            f"{counts[line['id'], 'unknown'] + counts[line['id'], 'waived']}"
            for line in report["scoreboard"]]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for path in [*BUILD.glob("cordon*"), Path(__file__).with_name("runc_runner.py")]:
            if path.is_file():
                shutil.copy(path, folder)
        for sandbox, runner in RUNNERS.items():
            print(f"| {sandbox} | {' | '.join(grade(folder, runner))} |", flush=True)
