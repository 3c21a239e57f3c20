"""E2B's official clients work against `cordon serve` with three variables and no other change."""
import subprocess

import pytest

from harness import PATH, ROOT, SLOWNESS
from serving import serving

pytestmark = pytest.mark.needs("e2b-clients")
TASKS = ["lifecycle", "commands", "terminal", "files", "port", "unsupported"]


def use(server, version, *tasks):
    """The client runs as whoever runs the tests, who can read the checkout."""
    enter = [word for word in server.net.enter if not word.startswith("--set")]
    result = subprocess.run(
        [*enter, "node", ROOT / "tests/e2b_client.cjs", ROOT / f"build/e2b-{version}", *tasks],
        env={"PATH": PATH, **server.variables}, capture_output=True, text=True,
        timeout=600 * SLOWNESS)
    assert (result.returncode, result.stdout) == (0, ""), result.stdout + result.stderr


@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_the_official_client_works(each_net, version):
    with serving(each_net) as server:
        use(server, version, *TASKS)
    records = each_net.records()
    assert {record["cleanup"]["verdict"] for record in records} == {"pass"}
    assert {record["session"]["ended_by"] for record in records} == {"stop", "expiry"}


@pytest.mark.needs("ipython")
@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_the_official_interpreter_works(each_net, version):
    with serving(each_net) as server:
        use(server, version, "interpreter")
