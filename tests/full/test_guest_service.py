"""The systemd unit of `cordon serve`, in a guest's own service manager."""
import json

import pytest

from harness import ROOT, wait_for

UNIT = "cordon-serve.service"
CONTROL = "systemctl --user"
STATE = "~/.local/state/cordon"
FILES = f"~/.config/systemd/user/{UNIT} ~/.config/cordon/serve.env"
ADDRESS = "127.0.0.1:7421"


def ask(user, path, body=None):
    sent = f"--post-data '{body}'" if body else ""
    return user.run(f'busybox wget -qO- --header "X-API-Key: $(cat {STATE}/server-key)" {sent} '
                    f"http://{ADDRESS}{path}").stdout


def await_server(user):
    wait_for(lambda: user.run(f"sleep 0.3; test -s {STATE}/server-key").returncode == 0 and
             ask(user, "/health"), seconds=90)


def create(user):
    return json.loads(ask(user, "/sandboxes", "{}"))["sandboxID"]


def record_of(user, sandbox):
    return json.loads(user.output(f"cat {STATE}/records/{sandbox}.json"))


@pytest.fixture
def user(guest):
    """The server runs, with its address from the file of flags."""
    text = (ROOT / f"packaging/systemd/{UNIT}.in").read_text()
    guest.user.output(f"""
mkdir -p ~/.config/systemd/user ~/.config/cordon
cat > ~/.config/systemd/user/{UNIT} <<'END'
{text.replace("@PROGRAM@", "/usr/local/bin/cordon")}
END
echo 'CORDON_SERVE_FLAGS=--listen {ADDRESS} --strict' > ~/.config/cordon/serve.env
{CONTROL} daemon-reload
{CONTROL} start {UNIT}""")
    try:
        await_server(guest.user)
        yield guest.user
    finally:
        guest.user.output(f"{CONTROL} stop {UNIT}; rm {FILES}; {CONTROL} daemon-reload", 300)


def test_its_sandboxes_have_cgroups_and_a_stop_drains_them(guest, user):
    sandbox = create(user)
    user.output(f"{CONTROL} stop {UNIT}", 300)
    assert user.output(f"{CONTROL} show -P Result {UNIT}") == "success"
    record = record_of(user, sandbox)
    assert record["limits"]["memory"]["enforced_by"] == "cgroup-v2"
    assert record["cleanup"]["verdict"] == "pass"
    wait_for(lambda: "draining" in guest.root.output("journalctl --no-pager"))
    assert user.output(f"cat {STATE}/server-key") not in guest.root.output("journalctl --no-pager")


def test_a_killed_server_leaves_closed_records_and_comes_back(user):
    sandbox = create(user)
    user.output(f"{CONTROL} kill --signal=KILL {UNIT}")
    wait_for(lambda: user.output(f"sleep 0.3; {CONTROL} show -P NRestarts {UNIT}") == "1", 90)
    assert record_of(user, sandbox)["cleanup"]["verdict"] == "pass"
    await_server(user)
    assert create(user) != sandbox
