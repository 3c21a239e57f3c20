"""What the gVisor boundary adds to a bare runsc run."""
import json
import subprocess
from pathlib import Path

from prepared import await_idle, prepared_job
from timing import cordon, interleaved, report

ROUNDS = 40


def bundle(scratch: Path) -> Path:
    """The least that gives a job what cordon does: /usr, /proc and a /tmp."""
    folder = scratch / "bundle"
    for name in "usr", "proc", "tmp", "dev", "sys":
        (folder / "root" / name).mkdir(parents=True)
    for name in "bin", "lib", "lib64":
        (folder / "root" / name).symlink_to(f"usr/{name}")
    (folder / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.0",
        "process": {"args": ["/bin/true"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
        "root": {"path": "root", "readonly": True},
        "mounts": [{"destination": "/proc", "type": "proc"},
                   {"destination": "/usr", "type": "bind", "source": "/usr",
                    "options": ["rbind", "ro"]}],
    }))
    return folder


def main(scratch: Path) -> None:
    job = cordon("run", "--isolation=gvisor", "--", "/bin/true")
    subprocess.run(job, stdin=subprocess.DEVNULL, check=True)
    bare = ["/usr/bin/runsc", "--rootless", "--network=none", "--ignore-cgroups",
            f"--root={scratch / 'runsc'}", "run", f"--bundle={bundle(scratch)}", "bare"]
    report("gvisor", interleaved({"cordon": job, "runsc": bare}, ROUNDS), "1.15")
    with prepared_job("--isolation=gvisor") as ask:
        report("gvisor, prepared", interleaved({"cordon": ask, "runsc": bare}, ROUNDS, await_idle),
               "0.2")
