"""A job's streams: pipes, the private terminal, the log and --json."""
import base64
import contextlib
import fcntl
import hashlib
import json
import os
import random
import select
import struct
import subprocess
import termios

import pytest

from harness import said, validate, wait_for
from scene import fake_token, finish, only_line, running

COLOUR = b"\x1b[1;31mred\x1b[0m"
DANGEROUS = {
    "clipboard": b"\x1b]52;c;Y2FuYXJ5\x07",
    "clipboard-st": b"\x1b]52;c;Y2FuYXJ5\x1b\\",
    "cursor-query": b"\x1b[6n",
    "identity-query": b"\x1b[c",
    "title-query": b"\x1b[21t",
    "colour-query": b"\x1b]11;?\x07",
    "setting-query": b"\x1bP$qm\x1b\\",
}


class Terminal:
    """The user's side of a pty, on which one command runs in the foreground."""

    def __init__(self):
        self.master, self.slave = os.openpty()
        self.unread, self.process = b"", None
        self.resize(24, 80)

    def start(self, cordon, *command):
        options = cordon.options(stdin=self.slave, stdout=self.slave, stderr=self.slave,
                                 env={"TERM": "xterm"})
        self.process = subprocess.Popen(["setsid", "--ctty", *command], **options)

    def run(self, cordon, *command):
        self.start(cordon, *cordon.command("run", "--timeout", "1m", "--", *command))

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys)

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.unread += os.read(self.master, 65536)
        return self.unread

    def expect(self, text):
        """Returns what came before it."""
        wait_for(lambda: text in self.read())
        before, self.unread = self.unread.split(text, 1)
        return before

    def wait(self):
        wait_for(lambda: (self.read(), self.process.poll())[1] is not None)
        return self.process.returncode

    def close(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            self.wait()
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def terminal():
    with contextlib.closing(Terminal()) as made:
        yield made


@pytest.mark.everywhere
def test_piped_bytes_pass_unchanged(cordon):
    data = b"".join(DANGEROUS.values()) + random.Random(1).randbytes(3 << 20)
    result = cordon("run", "--", "cat", input=data, text=False)
    assert (result.returncode, result.stdout == data) == (0, True)
    stdout = cordon.record()["stdout"]
    assert (stdout["bytes"], stdout["sha256"]) == (len(data), hashlib.sha256(data).hexdigest())


@pytest.mark.everywhere
def test_piped_bytes_pass_as_they_come(cordon):
    with running(cordon, "echo ready; cat", "--timeout", "30s") as job:
        for word in ("no newline", "more"):
            job.stdin.write(word)
            job.stdin.flush()
            assert job.stdout.read(len(word)) == word
        assert finish(job).returncode == 0


def test_no_stdin_leaves_the_callers_alone(cordon):
    result = cordon.bare("sh", "-c", '"$0" run --no-stdin -- wc -c; cat', cordon.program,
                         input="mine\n")
    assert result.stdout == "0\nmine\n"


@pytest.mark.everywhere
def test_the_unread_part_of_a_stdin_file_is_given_back(cordon):
    rest = "line\n" * 50000
    cordon.write("list", "first\n" + rest)
    script = '{ "$@" true; "$@" sh -c "read line"; cat; } < list'
    assert cordon.bare("sh", "-c", script, "-", *cordon.command("run", "--")).stdout == rest


def test_a_repl_runs_and_survives_ctrl_c(cordon, terminal):
    terminal.run(cordon, "python3", "-q")
    terminal.expect(b">>> ")
    terminal.type(b"import time; print(6 * 7); [time.sleep(0.05) for _ in range(900)]\r")
    terminal.expect(b"42\r\n")
    terminal.type(b"\x03")
    terminal.expect(b"KeyboardInterrupt")
    terminal.expect(b">>> ")
    terminal.type(b"exit(7)\r")
    assert terminal.wait() == 7


@pytest.mark.everywhere
def test_ctrl_c_ends_a_plain_command(cordon, terminal):
    terminal.run(cordon, "sh", "-c", "echo ready; exec sleep 50")
    terminal.expect(b"ready")
    terminal.type(b"\x03")
    assert terminal.wait() == 130


@pytest.mark.everywhere
def test_a_shell_has_job_control(cordon, terminal):
    terminal.run(cordon, "bash", "--norc")
    for key, status in (b"\x03", b"130"), (b"\x1a", b"148"):
        terminal.expect(b"$ ")
        terminal.type(b"sh -c 'echo $((6 * 7)); exec sleep 50'\r")
        terminal.expect(b"42\r\n")
        terminal.type(key)
        terminal.expect(b"$ ")
        terminal.type(b"echo status $?\r")
        terminal.expect(b"status " + status)


@pytest.mark.everywhere
def test_the_job_learns_of_a_resize(cordon, terminal):
    terminal.run(cordon, "sh", "-c", "trap 'stty size; exit 0' WINCH; stty size; sleep 50 & wait")
    terminal.expect(b"24 80")
    terminal.resize(50, 132)
    assert terminal.wait() == 0
    assert b"50 132" in terminal.read()


@pytest.mark.everywhere
def test_a_job_at_a_terminal_ends_with_its_command_and_loses_no_output(cordon, terminal):
    terminal.run(cordon, "sh", "-c", "seq 20000; exit 3")
    assert terminal.wait() == 3
    assert terminal.read().split()[-20000:] == [b"%d" % number for number in range(1, 20001)]


@pytest.mark.parametrize("ending", ["exit", "kill -KILL $$", "sleep 50"])
def test_the_terminals_settings_are_restored(cordon, terminal, ending):
    before = termios.tcgetattr(terminal.slave)
    terminal.run(cordon, "sh", "-c", f"stty raw -echo; echo ready; {ending}")
    terminal.expect(b"ready")
    if ending.startswith("sleep"):
        terminal.process.terminate()
    terminal.wait()
    assert termios.tcgetattr(terminal.slave) == before


def test_the_job_has_a_terminal_that_is_not_the_callers(cordon, terminal):
    command = ["stat", "-L", "-c", "<%d:%i>", "/proc/self/fd/0"]
    status = os.fstat(terminal.slave)
    callers = f"<{status.st_dev}:{status.st_ino}>".encode()
    terminal.start(cordon, *command)
    assert terminal.wait() == 0
    terminal.expect(callers)
    terminal.run(cordon, "sh", "-c", 'test -t 0 && "$@"', "-", *command)
    assert terminal.wait() == 0
    assert b">" in terminal.read() and callers not in terminal.read()


def test_clipboard_writes_and_queries_are_dropped_and_colour_passes(cordon, terminal):
    data = b"|".join([*DANGEROUS.values(), COLOUR])
    command = ["python3", "-c", f"import os; os.write(1, b'<<' + {data!r} + b'>>')"]
    terminal.start(cordon, *command)
    terminal.expect(b"<<")
    assert (terminal.expect(b">>"), terminal.wait()) == (data, 0)
    terminal.run(cordon, *command)
    terminal.expect(b"<<")
    assert terminal.expect(b">>") == b"|" * len(DANGEROUS) + COLOUR


def test_a_terminal_user_is_told_what_was_discarded(cordon, terminal):
    terminal.run(cordon, "touch", "result.txt")
    assert terminal.wait() == 0
    assert b"discarded result.txt; keep what a job writes with --out DIR" in terminal.read()


@pytest.mark.everywhere
def test_a_reader_that_leaves_ends_the_job_as_a_pipe_would(cordon):
    with running(cordon, "echo ready; exec head -c 50M /dev/zero") as job:
        job.stdout.close()
        result = finish(job)
    assert result.returncode == 141
    assert "stdout: it is closed" in only_line(result)
    assert cordon.record()["cleanup"]["verdict"] == "pass"


def test_a_closed_stdout_gets_one_line_and_loses_nothing(cordon):
    script = '"$0" run --out out --record record -- sh -c "echo words; echo kept > file" >&-'
    result = cordon.bare("sh", "-c", script, cordon.program)
    assert result.returncode == 125
    assert "stdout: it is closed" in only_line(result)
    assert (cordon.folder / "out/file").read_text() == "kept\n"
    assert json.loads((cordon.folder / "record").read_text())["stdout"]["tail"] == "words\n"


@pytest.mark.everywhere
def test_log_and_record_have_no_secret_and_no_control_code(cordon):
    token = fake_token()
    result = cordon.sh("head -c 20; sleep 0.1; cat; echo complaint >&2", "--log", "log",
                       input=f"key {token} {COLOUR.decode()}\n")
    assert token in result.stdout
    log = (cordon.folder / "log").read_text()
    assert "complaint\n" in log
    for kept in (log, cordon.record()["stdout"]["tail"]):
        assert "key " in kept and " red\n" in kept
        assert token[8:] not in kept and "\x1b" not in kept


def test_json_gives_bytes_that_are_not_utf8_exactly(cordon):
    result = cordon.sh(r"printf 'a\377\000b'; printf fine >&2; exit 3", "--json")
    answer = json.loads(result.stdout)
    assert (result.returncode, said(result)) == (3, [])
    assert base64.b64decode(answer["stdout_base64"]) == b"a\xff\0b"
    assert answer["stderr"] == "fine" and "stderr_base64" not in answer
    assert validate(answer["record"]) == cordon.record()


def test_a_character_split_between_reads_stays_whole(cordon):
    result = cordon.sh(r"printf '\342\202'; sleep 0.1; printf '\254\n'", "--json", "--log", "log")
    answer = json.loads(result.stdout)
    assert answer["stdout"] == answer["record"]["stdout"]["tail"] == "€\n"
    assert (cordon.folder / "log").read_bytes() == "€\n".encode()


@pytest.mark.everywhere
def test_a_loop_keeps_the_piped_lines_that_its_jobs_do_not_read(cordon):
    loop = 'printf "a\\nb\\nc\\n" | while read x; do "$@" echo "$x"; done'
    assert cordon.bare("sh", "-c", loop, "-", *cordon.command("run", "--")).stdout == "a\nb\nc\n"


@pytest.mark.everywhere
def test_streams_that_go_to_one_place_keep_their_order(cordon):
    result = cordon.sh("for n in 1 2 3; do echo o$n; echo e$n >&2; done", stderr=subprocess.STDOUT)
    assert result.stdout.endswith("o1\ne1\no2\ne2\no3\ne3\n")


@pytest.mark.everywhere
def test_a_stalled_reader_costs_neither_the_outputs_nor_the_record(cordon):
    script = "echo kept > file.txt; head -c 10M /dev/zero"
    with cordon.start("run", "--timeout", cordon.moment, "--out", "out", "--", "sh", "-c", script,
                      stderr=subprocess.STDOUT) as job:
        assert job.wait(cordon.patience) == 124
    assert (cordon.folder / "out/file.txt").read_text() == "kept\n"
    assert cordon.record()["outcome"]["limit"] == "timeout"


def test_the_log_and_the_record_overwrite_no_data(caller):
    kept = caller.write("all.txt", "earlier\n")
    with kept.open("a") as stdout:
        caller("run", "--record", "/dev/stdout", "--", "echo", "hello", stdout=stdout)
    assert kept.read_text().startswith('earlier\nhello\n{"schema"')
    assert caller("run", "--log", "all.txt", "--in", "all.txt", "--", "true").returncode == 125
    assert kept.read_text().startswith("earlier\n")
