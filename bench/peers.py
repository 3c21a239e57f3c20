"""A job of /bin/true in cordon and in its peers. It prints a table, and draws build/speed.svg."""
import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Mapping

from prepared import conversation, prepared_job
from timing import BUILD, Command, Task, bubblewrap, cordon, in_own_network, sampled

ROUNDS = 300


def runc(scratch: Path) -> Command:
    """Its own default, in a bundle that is made beforehand, with the host's /usr."""
    bundle = scratch / "runc"
    (bundle / "rootfs").mkdir(parents=True)
    for name in "bin", "lib", "lib64":
        (bundle / "rootfs" / name).symlink_to(f"usr/{name}")
    subprocess.run(["runc", "spec", "--rootless"], cwd=bundle, check=True)
    config = json.loads((bundle / "config.json").read_text())
    config["process"].update(args=["/bin/true"], terminal=False)
    config["linux"]["namespaces"].append({"type": "network"})
    config["mounts"].append({"destination": "/usr", "type": "none", "source": "/usr",
                             "options": ["rbind", "ro"]})
    (bundle / "config.json").write_text(json.dumps(config))
    return [shutil.which("runc") or "runc", "--root", str(bundle / "state"), "run",
            "--bundle", str(bundle), f"bench{os.getpid()}"]


def draw(figures: Mapping[str, tuple[float, float]]) -> str:
    scale = 380 / max(tail for _, tail in figures.values())
    rows = [f'<text x="150" y="{y + 14}" text-anchor="end">{name}</text>'
            f'<rect x="160" y="{y}" width="{tail * scale:.0f}" height="20" fill="#bcd"/>'
            f'<rect x="160" y="{y}" width="{median * scale:.0f}" height="20" fill="#257"/>'
            f'<text x="{166 + tail * scale:.0f}" y="{y + 14}">{median:.1f} / {tail:.1f}</text>'
            for y, (name, (median, tail)) in zip(range(40, 1000, 30), figures.items())]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{45 + 30 * len(rows)}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="160" y="22">Milliseconds for a job: median (dark) / 99th percentile</text>',
        *rows, "</svg>\n"])


def main(scratch: Path) -> None:
    script = str(Path(__file__).with_name("peer_runtime.mjs"))
    with prepared_job() as ask, conversation(
            in_own_network("node", script, str(BUILD / "peers")), cwd=scratch) as exchange:
        def in_runtime() -> float:
            status, elapsed = exchange(None)
            assert status == 0
            return elapsed

        in_runtime()
        tasks: dict[str, Task] = {
            "cordon, prepared": ask, "bubblewrap": bubblewrap("/bin/true"),
            "cordon, cold": cordon("run", "--", "/bin/true"), "runc": runc(scratch),
            "sandbox-runtime": in_runtime}
        times = sampled(tasks, ROUNDS, lambda: time.sleep(0.03))
    figures = {name: (1000 * statistics.median(each), 1000 * statistics.quantiles(each, n=100)[98])
               for name, each in times.items()}
    for name, (median, tail) in figures.items():
        print(f"| {name} | {median:.1f} ms | {tail:.1f} ms | "
              f"{median / figures['bubblewrap'][0]:.2f}× |")
    (BUILD / "speed.svg").write_text(draw(figures))
