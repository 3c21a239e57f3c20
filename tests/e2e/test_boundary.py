"""What a job cannot reach. Each attempt is aimed at a canary, and succeeds without cordon."""
import contextlib
import errno
import json
import os
import pathlib
import platform
import socket
import subprocess
import uuid

import pytest

from harness import wait_for
from scene import WAIT, Sleeper, finish, only_line, running, with_own_mounts

NAMESPACES = ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"]
NUMBERS = {"x86_64": {"keyctl": 250, "unshare": 272}, "aarch64": {"keyctl": 219, "unshare": 97}}


def assert_only_bare_succeeds(cordon, command, *flags, **options):
    control = cordon.bare(*command, **options)
    assert control.returncode == 0, control.stderr
    result = cordon("run", *flags, "--", *command, **options)
    assert 0 < result.returncode < 123, result.stderr
    assert cordon.record()["outcome"]["status"] == "exited"


def connect(family, address):
    return ["python3", "-c", f"import socket as s; s.socket(s.{family}).connect({address!r})"]


@contextlib.contextmanager
def listening(family, address):
    with socket.socket(family) as server:
        server.bind(address)
        server.listen()
        yield server.getsockname()


def status_of(text):
    return {key: value.split() for key, value in (line.split(":", 1) for line in text.splitlines())}


@pytest.fixture
def data(cordon):
    """A folder that anyone may write, so that only the boundary can be what refuses."""
    folder = cordon.write("data/file", "canary\n", 0o666).parent
    folder.chmod(0o777)
    return folder


@pytest.mark.everywhere
def test_job_sees_only_granted_variables(cordon):
    env = {"CANARY": "tweet"}
    assert_only_bare_succeeds(cordon, ["printenv", "CANARY"], env=env)
    assert "tweet" not in cordon.sh("cat /proc/*/environ /proc/*/cmdline", env=env).stdout
    assert cordon.sh("printenv CANARY", "-e", "CANARY", env=env).stdout == "tweet\n"


@pytest.mark.everywhere
def test_job_inherits_no_descriptor(cordon, data):
    with open(data / "file") as file:
        command = ["python3", "-c", f"import os; assert os.pread({file.fileno()}, 6, 0)"]
        assert_only_bare_succeeds(cordon, command, pass_fds=[file.fileno()])
        listed = cordon.sh("ls /proc/$$/fd; true", pass_fds=[file.fileno()])
    assert listed.stdout.split() == ["0", "1", "2"]


@pytest.mark.parametrize("prefix", ["", "/..", "/proc/self/root"])
def test_job_cannot_read_the_callers_files(cordon, data, prefix):
    assert_only_bare_succeeds(cordon, ["cat", f"{prefix}{data}/file"])


def test_job_starts_in_an_empty_workspace(cordon, data):
    assert cordon.bare("ls", "-A").stdout == "data\n"
    assert cordon.sh("pwd; ls -A").stdout == "/workspace\n"


def test_job_can_neither_see_nor_signal_the_callers_processes(cordon):
    sleeper = Sleeper()
    with subprocess.Popen(sleeper.command.split(), **cordon.options()) as canary:
        try:
            assert_only_bare_succeeds(cordon, ["pgrep", "-xf", sleeper.command])
            assert_only_bare_succeeds(cordon, ["sh", "-c", f"kill -0 {canary.pid}"])
        finally:
            canary.kill()


@pytest.mark.everywhere
def test_job_cannot_connect_to_a_socket_by_path(cordon, data):
    with listening(socket.AF_UNIX, str(data / "socket")) as path:
        os.chmod(path, 0o777)
        assert_only_bare_succeeds(cordon, connect("AF_UNIX", path))


def test_job_cannot_connect_to_an_abstract_socket(cordon):
    with listening(socket.AF_UNIX, f"\0canary-{uuid.uuid4()}") as name:
        assert_only_bare_succeeds(cordon, connect("AF_UNIX", name))


@pytest.mark.everywhere
def test_job_cannot_connect_to_the_hosts_loopback(cordon):
    with listening(socket.AF_INET, ("127.0.0.1", 0)) as address:
        assert_only_bare_succeeds(cordon, connect("AF_INET", address))


def test_job_has_no_route_out(cordon):
    links = json.loads(cordon.sh("ip -json link show up").stdout)
    assert [link["ifname"] for link in links] == ["lo"]
    assert json.loads(cordon.sh("ip -json route").stdout) == []


@pytest.mark.parametrize("grant", [("--in", "data:data"), ("--mount", "data:/workspace/data")],
                         ids=["input", "mount"])
class TestChannelsInAGrant:
    def test_job_cannot_connect_to_a_socket(self, cordon, data, grant):
        (data / "deep").mkdir()
        with listening(socket.AF_UNIX, str(data / "deep/socket")) as path:
            os.chmod(path, 0o777)
            assert_only_bare_succeeds(cordon, connect("AF_UNIX", "data/deep/socket"), *grant)
            assert cordon.sh("cat data/file", *grant).stdout == "canary\n"

    def test_job_cannot_write_to_a_fifo(self, cordon, data, grant):
        os.mkfifo(data / "fifo")
        (data / "fifo").chmod(0o666)
        code = "import os; os.write(os.open('data/fifo', os.O_WRONLY | os.O_NONBLOCK), b'x')"
        with open(os.open(data / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as reader:
            assert_only_bare_succeeds(cordon, ["python3", "-c", code], *grant)
            assert reader.read(10) == b"x"


def test_only_scratch_folders_are_writable(cordon):
    code = ("import os\n"
            "for line in open('/proc/self/mounts'):\n"
            "    path = line.split()[1]\n"
            "    if not os.statvfs(path).f_flag & os.ST_RDONLY: print(path)")
    assert cordon.bare("python3", "-c", code).stdout
    writable = set(cordon.python(code).stdout.split())
    recorded = {mount["path"] for mount in cordon.record()["runtime"]["mounts"]
                if mount["writable"]}
    home = cordon.sh("echo $HOME").stdout.strip()
    assert writable == recorded == {"/workspace", "/tmp", "/var/tmp", "/dev/shm", "/proc", home}


@pytest.mark.parametrize("attempt", ["echo more >> data/file", "mktemp -p data", "touch data/file"])
def test_a_mount_is_read_only(cordon, data, attempt):
    assert_only_bare_succeeds(cordon, ["sh", "-c", attempt], "--mount", "data:/workspace/data")


@pytest.mark.everywhere
def test_one_file_can_be_mounted_without_its_neighbours(cordon, data):
    cordon.write("data/neighbour")
    flags = ["--mount", str(data / "file")]
    assert cordon.sh(f"ls {data}; cat {data}/file", *flags).stdout == "file\ncanary\n"
    assert_only_bare_succeeds(cordon, ["sh", "-c", f"echo more >> {data}/file"], *flags)


@pytest.mark.everywhere
def test_a_mount_under_the_workspace_is_no_output(cordon, data):
    result = cordon.sh("cat deep/data/file one > copy", "--mount", "data:/workspace/deep/data",
                       "--mount", "data/file:/workspace/one", "--out", "out")
    assert result.returncode == 0, result.stderr
    assert [output["path"] for output in cordon.record()["outputs"]] == ["copy"]
    assert (cordon.folder / "out/copy").read_text() == "canary\n" * 2


@pytest.mark.everywhere
def test_a_mount_that_only_the_caller_can_read_is_readable(cordon):
    cordon.write("private/file", "mine\n", 0o600).parent.chmod(0o700)
    result = cordon.sh("cat /opt/private/file", "--mount", "private:/opt/private")
    assert result.stdout == "mine\n", result.stderr


def test_a_mount_beneath_a_mount_is_shown_read_only(cordon, data):
    result = with_own_mounts(
        cordon, "mkdir data/inner; mount -t tmpfs inner data/inner; echo deep > data/inner/file",
        'touch data/inner/control && "$0" run --mount data:/opt/data -- '
        'sh -c "cat /opt/data/inner/file; touch /opt/data/inner/new"; ls data/inner')
    assert result.stdout.split() == ["deep", "control", "file"], result.stderr
    assert "Read-only file system" in result.stderr


def test_a_fifo_in_a_mount_beneath_a_mount_is_refused(cordon, data):
    result = with_own_mounts(
        cordon, "mkdir data/inner; mount -t tmpfs inner data/inner; mkfifo data/inner/fifo",
        '"$0" run --mount data:/opt/data -- echo ran')
    assert (result.returncode, result.stdout) == (125, "")
    assert "inner/fifo is a FIFO" in only_line(result)


def test_job_has_seven_namespaces_of_its_own(cordon):
    command = ["readlink", *(f"/proc/self/ns/{kind}" for kind in NAMESPACES)]
    own = {os.readlink(path) for path in command[1:]}
    assert set(cordon.bare(*command).stdout.split()) == own
    inside = set(cordon("run", "--", *command).stdout.split())
    assert len(inside - own) == 7


def test_job_has_no_privilege_as_the_host_sees_it(cordon):
    sleeper = Sleeper()
    with running(cordon, f"{sleeper} & {WAIT}; id -u") as job:
        status = status_of(pathlib.Path(f"/proc/{wait_for(sleeper.pids)[0]}/status").read_text())
        inside = int(finish(job).stdout)
    runtime = cordon.record()["runtime"]
    assert inside == runtime["uid"] != 0
    assert status["Uid"] == [str(runtime["host_uid"])] * 4
    assert "0" not in status["Uid"] + status["Gid"] + status["Groups"]
    for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb"):
        assert int(status[f"Cap{kind}"][0], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    control = status_of(cordon.bare("cat", "/proc/self/status").stdout)
    assert int(control["CapBnd"][0], 16) and control["NoNewPrivs"] == ["0"]


@pytest.mark.parametrize("call, refusals", [
    ("435, 0, 0", [errno.ENOSYS]),
    ("{unshare}, 0x10000000", [errno.EPERM, errno.ENOSYS]),
    ("{keyctl}, 0, -1, 0", [errno.EPERM, errno.ENOSYS]),
], ids=["clone3", "new-user-namespace", "keyring"])
def test_a_refused_call_gives_an_error_and_does_not_kill(cordon, call, refusals):
    code = ("import ctypes; libc = ctypes.CDLL(None, use_errno=True)\n"
            f"libc.syscall({call.format(**NUMBERS[platform.machine()])})\n"
            "print(ctypes.get_errno())")
    assert int(cordon.bare("python3", "-c", code).stdout) not in refusals
    assert int(cordon.python(code).stdout) in refusals


def test_two_jobs_do_not_reach_each_other(cordon):
    sleeper, name = Sleeper(), f"canary-{uuid.uuid4()}"
    cordon.write("serve.py", f"""
import socket, subprocess, sys
servers = [socket.create_server(('127.0.0.1', 8000)), socket.socket(socket.AF_UNIX)]
servers[1].bind('\\0{name}')
servers[1].listen()
for folder in '/tmp', '/dev/shm', '/workspace':
    open(folder + '/{name}', 'w').close()
subprocess.Popen('{sleeper}'.split())
print('ready', flush=True)
sys.stdin.read()
subprocess.run(['sh', 'look.sh'])
""")
    cordon.write("look.sh", f"""
python3 -c "import socket as s; s.create_connection(('127.0.0.1', 8000))" && echo port
python3 -c "import socket as s; s.socket(s.AF_UNIX).connect('\\0{name}')" && echo socket
pgrep -xf '{sleeper}' > /dev/null && echo process
for folder in /tmp /dev/shm /workspace; do test -e $folder/{name} && echo file; done
echo looked
""")
    with running(cordon, "python3 serve.py", "--in", ".") as first:
        assert cordon.sh("sh look.sh", "--in", ".").stdout == "looked\n"
        assert finish(first).stdout.split() == "port socket process file file file looked".split()


@pytest.mark.needs("strace")
def test_a_job_starts_though_inits_exec_keeps_its_maps_from_the_caller_for_a_moment(cordon):
    def run(refused):
        return cordon.bare("strace", "-o", "trace", "-P", "uid_map", "-e", "trace=openat", "-e",
                           f"inject=openat:error=EACCES:when={refused}",
                           *cordon.command("run", "--", "id", "-u"),
                           env={"ASAN_OPTIONS": "detect_leaks=0"})

    result = run("1..4")
    assert (result.returncode, result.stdout) == (0, "1000\n"), result.stderr
    assert (cordon.folder / "trace").read_text().count("INJECTED") == 4
    assert run("1+").returncode == 125
