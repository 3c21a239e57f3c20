"""cordon-scan: when it is started, what confines it, and what happens without it."""
import json
import os
import pathlib
import shutil
import signal
import struct

import pytest

from harness import said, wait_for

TOKEN = "ghp_" + "Zq4Lm8Xw2Rt6Vb0Nc3Hd7Jf1Ks5Pg9Ya2Ue4"
KEY_LINE = "aB3cD4eF5gH6iJ7kL8mN9oP0qR1sT2uV" * 2
UNCHECKED = "not checked, as cordon-scan failed"


def replace_helper(caller, script):
    """Gives the caller a copy of cordon whose cordon-scan is `script`, or is missing."""
    folder = caller.base / "bin"
    shutil.copytree(pathlib.Path(caller.program).parent, folder,
                    ignore=shutil.ignore_patterns("kernel"))
    (folder / "cordon-scan").rename(folder / "real")
    if script:
        (folder / "cordon-scan").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "cordon-scan").chmod(0o755)
    caller.program = str(folder / "cordon")


def answering(*numbers):
    octal = "".join(f"\\{byte:03o}" for byte in struct.pack(f"{len(numbers)}Q", *numbers))
    return f"printf '{octal}' >&3; exec /bin/sleep 30"


def scanners_of(process):
    children = pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    return [int(pid) for pid in children.split()
            if pathlib.Path(f"/proc/{pid}/comm").read_text() == "cordon-scan\n"]


def test_an_ordinary_job_starts_no_scanner(caller):
    mark = caller.folder / "started"
    replace_helper(caller, f": > {mark}; exec {caller.base}/bin/real")
    name = "a-rather-long-project-path/tokenizer_keys_2024_final.py"
    caller.write(name, "print(1)")
    flags = "--in", os.path.dirname(name), "--out", "out", "--log", "log"
    assert caller.sh("sha256sum *.py | tee sums.txt", *flags).returncode == 0
    assert not mark.exists()
    assert caller.sh(f"echo {TOKEN}").returncode == 0
    assert mark.exists() and "[masked: GitHub token]" in json.dumps(caller.record())


@pytest.mark.parametrize("script", [
    None, "kill -SEGV $$", answering(1, 0, 9999, 0, 1), answering(1, 0, 0, 0, 1 << 40),
], ids=["missing", "crashed", "unknown-rule", "past-the-end"])
def test_what_cannot_be_searched_is_masked_whole_or_left_out(caller, script):
    replace_helper(caller, script)
    caller.write("src/plain.txt", "a")
    caller.write("src/both.pem", f"subject=x\n-----BEGIN RSA PRIVATE KEY-----\n{KEY_LINE}\n")
    caller.write("src/job.sh", f"ls; echo {TOKEN}; sleep 0.2; echo {KEY_LINE}")
    result = caller.sh(f"sh job.sh {TOKEN}", "--in", "src", "--log", "log")
    assert result.returncode == 0 and "plain.txt" in result.stdout
    assert "both.pem" not in result.stdout and UNCHECKED in said(result)[0]
    log = (caller.folder / "log").read_text()
    assert KEY_LINE not in log
    for kept in log, json.dumps(caller.record()):
        assert TOKEN not in kept and f"[masked: {UNCHECKED}]" in kept


def test_the_scanner_is_confined_is_replaced_if_it_dies_and_ends_with_cordon(caller):
    log = caller.folder / "log"
    with caller.start("run", "--log", "log", "--", "cat", stdin=-1) as process:
        def echo_a_token(count):
            print(TOKEN, file=process.stdin, flush=True)
            wait_for(lambda: log.exists() and log.read_text().count("GitHub token") == count)
            return scanners_of(process)

        first, = echo_a_token(1)
        status = pathlib.Path(f"/proc/{first}/status").read_text()
        assert "NoNewPrivs:\t1" in status
        assert "Seccomp:\t2" in status or "CORDON_BUILD" in os.environ
        os.kill(first, signal.SIGKILL)
        second, = echo_a_token(2)
    assert second != first and not os.path.exists(f"/proc/{second}")
