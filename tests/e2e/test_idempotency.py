"""A job with a key runs at most once."""
import json
import signal
import subprocess

import pytest

from harness import said
from scene import WAIT, fake_token, finish, only_line, running, started

KEY = "--idempotency-key", "order 7"
RANDOM = "cat /proc/sys/kernel/random/uuid | tee file; echo complaint >&2; exit 3"


def test_a_repeat_gives_the_first_outcome_and_runs_nothing(cordon):
    first = cordon.sh(RANDOM, *KEY, "--out=out")
    (cordon.folder / "out/file").unlink()
    again = cordon.sh(RANDOM, *KEY, "--out=out", "--record=copy")
    record, = cordon.records()
    assert (again.returncode, again.stdout) == (first.returncode, first.stdout) != (0, "")
    assert again.stderr.endswith("complaint\n") and record["id"] in only_line(again)
    assert json.loads((cordon.folder / "copy").read_text()) == record
    assert not (cordon.folder / "out/file").exists()
    assert cordon.sh(RANDOM, "--idempotency-key=other", "--out=out").stdout != first.stdout


def test_json_tells_the_first_from_a_repeat(caller):
    first, again = (json.loads(caller.sh(RANDOM, *KEY, "--json").stdout) for _ in range(2))
    assert first.pop("idempotency") == {"standing": "first", "first": first["id"]}
    assert again.pop("idempotency") == {"standing": "repeated", "first": first["id"]}
    assert first == again


@pytest.mark.parametrize("words", [
    ["--", "echo", "two"], ["--", "echo", "o", "ne"], ["--memory=99M", "--", "echo", "one"],
    ["--out=out", "--", "echo", "one"], ["-e", "A=b", "--", "echo", "one"],
])
def test_another_request_under_the_key_is_refused(caller, words):
    assert caller("run", *KEY, "--", "echo", "one").stdout == "one\n"
    result = caller("run", *KEY, *words)
    assert (result.returncode, result.stdout) == (125, "") and "another" in only_line(result)
    assert caller("run", *KEY, "--", "echo", "one").returncode == 0


def test_an_unknown_end_is_said_and_never_repeated(cordon):
    with running(cordon, WAIT, *KEY) as process:
        process.send_signal(signal.SIGKILL)
        process.wait()
    for _ in range(2):
        result = cordon.sh(WAIT, *KEY, "--json")
        answer = json.loads(result.stdout)
        assert (result.returncode, answer["stdout"]) == (125, "") and "unknown" in said(result)[0]
        assert answer["idempotency"]["standing"] == "unknown"
        cordon("gc")
    assert cordon.records()[0]["id"] == answer["idempotency"]["first"]


def test_a_repeat_waits_for_a_first_that_still_runs(caller):
    with running(caller, WAIT, *KEY) as first:
        with started(caller, "run", *KEY, "--", "sh", "-c", WAIT,
                     stdin=subprocess.DEVNULL) as second:
            assert "waiting" in second.stderr.readline()
            assert finish(first).returncode == 0
            assert finish(second).stdout == "ready\n"
    assert len(caller.records()) == 1


def test_of_many_at_once_one_runs(caller):
    jobs = [caller.start("run", *KEY, "--", "sh", "-c", RANDOM) for _ in range(8)]
    assert len({finish(job).stdout for job in jobs}) == 1 and len(caller.records()) == 1


def test_a_refused_job_leaves_its_key_unused(caller):
    caller("pause")
    assert caller.sh("echo ran", *KEY).returncode == 125
    (caller.state / "paused").unlink()
    assert caller.sh("echo ran", *KEY).stdout == "ran\n"


@pytest.mark.parametrize("key", ["", "k" * 256])
def test_a_key_has_a_length(caller, key):
    result = caller.sh("echo ran", "--idempotency-key", key)
    assert (result.returncode, result.stdout) == (125, "") and "-key" in only_line(result)


def test_a_repeat_prints_all_of_the_output_byte_for_byte(caller):
    script = "seq 99999 | gzip; printf '\\033[1m\\0\\r'; seq 9999 >&2"
    first, again = (caller.sh(script, *KEY, text=False) for _ in range(2))
    assert again.stdout == first.stdout and len(first.stdout) > 99999
    told, _, rest = again.stderr.partition(b"\n")
    assert told.endswith(b"its output") and rest == first.stderr


def test_a_credential_in_the_output_is_not_stored(cordon):
    token = fake_token()
    script = f"printf '%s\\033[0m%s\\n' {token[:9]} {token[9:]}; seq 9999"
    first, again = (cordon.sh(script, *KEY) for _ in range(2))
    assert token[9:] in first.stdout and "with credentials masked" in only_line(again)
    assert again.stdout.startswith("[masked") and again.stdout.endswith(first.stdout[-40000:])
    printed, = cordon.state.glob("printed/*.stdout")
    assert printed.read_text() == again.stdout


@pytest.mark.parametrize("form", ["\\033]0;%s%s\\007", "A=%s%s\\0HOME=x"])
def test_nor_is_one_that_a_terminal_would_not_show(cordon, form):
    cordon.sh(f"printf '{form}' {fake_token()[:9]} {fake_token()[9:]}", *KEY)
    printed, = cordon.state.glob("printed/*.stdout")
    assert fake_token()[9:] not in printed.read_text()


def test_a_key_without_its_output_gives_the_end_and_says_so(cordon):
    first = cordon.sh("seq 9999", *KEY)
    next(cordon.state.glob("printed/*.stdout")).unlink()
    again = cordon.sh("seq 9999", *KEY)
    assert again.stdout == first.stdout[-2048:] and "only the end" in only_line(again)


def test_a_repeat_whose_output_cannot_be_written_fails(caller):
    caller.sh("echo one", *KEY)
    with open("/dev/full", "w") as full:
        again = caller.sh("echo one", *KEY, stdout=full)
    assert again.returncode == 125 and "No space left" in again.stderr
