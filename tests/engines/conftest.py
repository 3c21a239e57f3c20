"""Podman, Docker and a kubelet manage their machine, so they run in a guest of Debian testing."""
import contextlib
import subprocess

import pytest

from containers import IMAGE, VERSION
from control_plane import PROGRAMS
from guest import boot
from harness import ROOT, make_caller
from optional import need
from sealed import sealed

PACKAGES = ("apparmor", "conntrack", "containerd", "containernetworking-plugins", "crun", "curl",
            "docker-cli", "docker-compose", "docker.io", "iproute2", "iptables", "nftables", "podman",
            "runc")
NODE_PORT = 30420
FILES = ROOT / "build/engines"


def gather_files():
    """The image as an archive for each engine, and the programs of a node."""
    layout = FILES / "layout"
    subprocess.run(["rm", "-rf", FILES], check=True)
    FILES.mkdir()
    subprocess.run(["cp", "-r", ROOT / "build/image", layout], check=True)
    subprocess.run(["umoci", "config", f"--image={layout}:{VERSION}", "--tag=pause",
                    "--config.entrypoint=sleep", "--config.cmd=infinity"], check=True)
    for source, name in (IMAGE, f"cordon:{VERSION}"), (f"{layout}:pause", "pause:1"):
        subprocess.run(["skopeo", "copy", "-q", f"oci:{source}",
                        f"docker-archive:{FILES}/{name.split(':')[0]}.tar:localhost/{name}"], check=True)
    subprocess.run(["rm", "-r", layout], check=True)
    subprocess.run(["cp", *(PROGRAMS / name for name in ("kubelet", "kube-proxy", "kubectl", "coredns")),
                    FILES], check=True)


@contextlib.contextmanager
def machine(program):
    """A sealed network, and a guest whose network card leads only there."""
    need("image", "kubernetes", "skopeo", "umoci")
    gather_files()
    for caller in make_caller(program, None, "native"):
        with sealed(caller) as net, boot(
                packages=PACKAGES, release="testing", cpus=2, memory="10G", parallel=True,
                more_files=["build/engines", "packaging"], network=net.enter,
                ports=[NODE_PORT]) as guest:
            guest.root.output("modprobe virtio_net; ip link set lo up; ip link set eth0 up\n"
                              "ip address add 10.0.2.15/24 dev eth0\n"
                              "ip route add default via 10.0.2.2")
            yield net, guest


@pytest.fixture(scope="module")
def node(program):
    with machine(program) as made:
        yield made
