"""Podman, Docker and a kubelet manage their machine, so they run in a guest of Debian testing."""
import contextlib
import shutil
import subprocess

import pytest

from containers import IMAGE, NODE_PORT, VERSION
from control_plane import PROGRAMS
from guest import boot
from harness import ROOT, make_caller
from optional import need
from sealed import sealed

PACKAGES = ("apparmor", "conntrack", "containerd", "containernetworking-plugins", "crun", "curl",
            "docker-cli", "docker-compose", "docker.io", "iproute2", "iptables", "nftables",
            "podman", "runc")


def gather_files(folder):
    """The image as an archive, and for a node, its programs and an image that only waits."""
    def pack(source, name):
        subprocess.run(["skopeo", "copy", "-q", f"oci:{source}",
                        f"docker-archive:{folder}/{name.split(':')[0]}.tar:localhost/{name}"],
                       check=True)

    pack(IMAGE, f"cordon:{VERSION}")
    root, pause = folder / "root", f"{folder}/layout:pause"
    root.mkdir()
    shutil.copy("/bin/busybox", root / "sleep")
    for words in (["init", f"--layout={folder}/layout"], ["new", f"--image={pause}"],
                  ["insert", f"--image={pause}", root, "/"],
                  ["config", f"--image={pause}", "--config.entrypoint=/sleep", "--config.cmd=inf"]):
        subprocess.run(["umoci", *words], check=True)
    pack(pause, "pause:1")


@contextlib.contextmanager
def machine(program, is_node):
    """A sealed network, and a guest whose network card leads only there."""
    need("image", "kubernetes", "skopeo", "umoci", "busybox")
    folder = ROOT / "build" / ("node" if is_node else "engines")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    gather_files(folder)
    for name in ("kubelet", "kube-proxy", "kubectl", "coredns") * is_node:
        shutil.copy(PROGRAMS / name, folder)
    for caller in make_caller(program, None, "native"):
        with sealed(caller) as net, boot(
                packages=PACKAGES, release="testing", cpus=2, memory="6G", parallel=True,
                kernel_options=["systemd.mask=docker.service"] * is_node,
                more_files=[f"build/{folder.name}", "packaging"], network=net.enter,
                ports=[NODE_PORT]) as guest:
            guest.root.output("modprobe virtio_net; ip link set lo up; ip link set eth0 up\n"
                              "ip address add 10.0.2.15/24 dev eth0\n"
                              "ip route add default via 10.0.2.2")
            yield net, guest


@pytest.fixture(scope="module")
def engines(program):
    with machine(program, False) as (_, guest):
        yield guest


@pytest.fixture(scope="module")
def node(program):
    with machine(program, True) as made:
        yield made
