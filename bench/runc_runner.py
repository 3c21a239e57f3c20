"""Runs a command in rootless runc: runc_runner.py PROBE COMMAND...

The configuration is that of `runc spec --rootless`, with /usr and the probe added read-only, an
empty /tmp to start in, and a network namespace, which that default leaves out."""
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def main(probe: str, *command: str) -> int:
    with tempfile.TemporaryDirectory() as bundle:
        subprocess.run(["runc", "spec", "--rootless"], cwd=bundle, check=True)
        path, root = Path(bundle, "config.json"), Path(bundle, "rootfs")
        root.mkdir()
        config = json.loads(path.read_text())
        config["process"].update(args=command, cwd="/tmp", terminal=False)
        config["linux"]["namespaces"].append({"type": "network"})
        config["mounts"].append({"destination": "/tmp", "type": "tmpfs", "source": "tmpfs"})
        config["mounts"] += [{"destination": shown, "type": "none", "source": shown,
                              "options": ["rbind", "ro"]} for shown in ("/usr", probe)]
        path.write_text(json.dumps(config))
        return subprocess.call(["runc", "--root", f"{bundle}/state", "run", f"job{os.getpid()}"],
                               cwd=bundle)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
