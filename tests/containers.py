"""The image, and what is shipped to run it."""
import re

from harness import ROOT

NODE_PORT = 30420
SHIPPED = ROOT / "packaging/container"
VERSION = re.search(r"version: '(.*?)'", (ROOT / "meson.build").read_text())[1]
IMAGE = f"{ROOT}/build/image:{VERSION}"


def docker_run_line():
    """As the guide has it."""
    guide = (ROOT / "docs/run-in-a-container.md").read_text().replace("\\\n", "")
    return " ".join(re.search(r"^docker run .*", guide, re.M)[0].split())
