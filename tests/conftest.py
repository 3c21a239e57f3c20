import os
import shutil
import signal
import subprocess

import pytest

import roots
from harness import BUILD, KERNEL, ORDINARY_UID, ROOT, make_caller, open_folder
from optional import need
from sealed import sealed

CALLERS = ["root", "user"] if os.geteuid() == 0 else ["user"]

# Under nohup or in the background these are ignored, and cordon would inherit that. A handler
# ignores them here alone, since exec resets it.
for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def program():
    """A copy of the build that an ordinary user can reach, wherever the checkout is."""
    folder = open_folder()
    for path in BUILD.glob("cordon*"):
        if path.is_file():
            shutil.copy(path, folder)
    if KERNEL.is_dir():
        shutil.copytree(KERNEL, folder / "kernel", symlinks=True)
    yield str(folder / "cordon")
    shutil.rmtree(folder)


def pytest_addoption(parser):
    parser.addoption("--isolation", default="native", choices=["native", "gvisor", "vm"],
                     help="the boundary of every job; those marked `everywhere` pass on each")
    parser.addoption("--caller", choices=["root", "user"], help="leave out the other caller")
    parser.addoption("--half", type=int, choices=[0, 1], help="run every second test")


def pytest_collection_modifyitems(config, items):
    def has_other_caller(item):
        return hasattr(item, "callspec") and item.callspec.params.get("cordon", chosen) != chosen

    if chosen := config.getoption("caller"):
        config.hook.pytest_deselected(items=list(filter(has_other_caller, items)))
        items[:] = [item for item in items if not has_other_caller(item)]
    if (half := config.getoption("half")) is not None:
        config.hook.pytest_deselected(items=items[1 - half::2])
        items[:] = items[half::2]


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        need(*mark.args)


@pytest.fixture
def isolation(request):
    chosen = request.config.getoption("isolation")
    if chosen != "native":
        need(chosen)
    return chosen


@pytest.fixture(params=CALLERS)
def cordon(request, program, isolation):
    """Each test runs as root and as an ordinary user, if root runs the tests."""
    switches = request.param == "user" and os.geteuid() == 0
    yield from make_caller(program, ORDINARY_UID if switches else None, isolation)


@pytest.fixture
def caller(program, isolation):
    """For what does not depend on who calls: runs once, as whoever runs the tests."""
    yield from make_caller(program, None, isolation)


@pytest.fixture
def net(caller):
    """`caller`, in a network that has no way out."""
    with sealed(caller) as inside:
        yield inside


@pytest.fixture
def each_net(cordon):
    """The same for `cordon`."""
    with sealed(cordon) as inside:
        yield inside


@pytest.fixture(scope="session")
def dev_tools():
    """The node_modules of `make dev-tools`, in an ordinary user's reach. Do not change it."""
    need("dev-tools")
    folder, source = open_folder(), ROOT / "build/dev-tools/node_modules"
    if subprocess.run(["cp", "-al", source, folder], capture_output=True).returncode:
        subprocess.run(["cp", "-a", source, folder], check=True)
    yield folder / "node_modules"
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def debian_root():
    """A folder made by debootstrap. Do not change it."""
    need("debootstrap")
    return roots.debian()


@pytest.fixture(scope="session")
def give_image():
    """give_image(cordon) lets that caller run the Debian root, and returns NAME@sha256:...

    A caller's tests share one store, so they must not change it."""
    folder, references = open_folder(), {}

    def give(cordon):
        need("debootstrap")
        store = folder / f"images-{cordon.uid}"
        if cordon.uid not in references:
            references[cordon.uid] = roots.import_for(cordon, store)
        cordon.env["CORDON_IMAGES"] = str(store)
        return references[cordon.uid]

    yield give
    subprocess.run(["rm", "-rf", folder], check=True)


@pytest.fixture
def image(cordon, give_image):
    """The Debian root as NAME@sha256:..., for `cordon`."""
    return give_image(cordon)
