"""What is true of the VM alone. What all boundaries share is marked `everywhere`."""
import contextlib
import json
import os
import pathlib
import shutil
import signal
import subprocess
import sys
import time

from harness import KERNEL, ROOT, said
from scene import descendants

VM = "--isolation=vm"


@contextlib.contextmanager
def waiting_job(cordon, script, *flags):
    """Gives the job, its first line, and its QEMU's folder in /proc."""
    with cordon.start("run", VM, *flags, "--", "sh", "-c", f"{script}; read line",
                      stdin=subprocess.PIPE) as job:
        line = job.stdout.readline()
        assert line, job.stderr.read()
        folders = [pathlib.Path(f"/proc/{pid}") for pid in descendants(job.pid)]
        qemu, = [folder for folder in folders if "qemu" in (folder / "comm").read_text()]
        yield job, line.strip(), qemu


def cached(cordon):
    return {path.name: path.stat().st_ino for path in (cordon.state / "vm").iterdir()}


def test_the_guest_has_its_own_kernel_and_qemu_is_confined(cordon):
    with waiting_job(cordon, "uname -r") as (job, release, qemu):
        command = (qemu / "cmdline").read_text().split("\0")
        status = dict(line.split(":", 1) for line in (qemu / "status").read_text().splitlines())
        interfaces = (qemu / "net/dev").read_text().splitlines()[2:]
        job.communicate("\n")
    assert job.returncode == 0 and list(KERNEL.glob(f"**/lib/modules/{release}"))
    assert "software emulation" in json.dumps(cordon.record()["runtime"])
    devices = [word.split(",")[0] for flag, word in zip(command, command[1:]) if flag == "-device"]
    assert devices == ["virtio-serial-device", "virtserialport"]
    assert "-nodefaults" in command
    assert not {"-netdev", "-virtfs", "-fsdev", "-drive"} & set(command)
    assert "0" not in status["Uid"].split() and int(status["CapEff"], 16) == 0
    assert int(status["Seccomp_filters"]) >= 2 and int(status["NoNewPrivs"])
    assert [line.split(":")[0].strip() for line in interfaces] == ["lo"]


def test_emulated_processors_share_one_thread(cordon):
    """With a thread each, one boot in a few hundred hangs."""
    with waiting_job(cordon, "nproc", "--cpus=2") as (job, processors, qemu):
        command = (qemu / "cmdline").read_text().split("\0")
        job.communicate("\n")
    assert int(processors) == min(2, len(os.sched_getaffinity(0)))
    assert "thread=single" in command[command.index("-accel") + 1].split(",")


def test_a_mount_is_whole_and_cannot_be_written(cordon):
    content = os.urandom(3_000_001)
    data = cordon.write("data/deep/ü big", content, 0o666).parent.parent
    for number in range(300):
        (data / f"{number}.txt").write_text(str(number))
    (data / "link").symlink_to("deep/ü big")
    data.chmod(0o777)
    result = cordon.sh("cat /data/link; ls /data | wc -l >&2; "
                       "! touch /data/new && ! echo >> /data/link && ! rm /data/1.txt",
                       VM, "--mount=data:/data", text=False)
    assert (result.returncode, result.stdout == content) == (0, True), result.stderr
    assert b"302\n" in result.stderr and result.stderr.count(b"Read-only file system") == 3
    assert len(os.listdir(data)) == 302 and (data / "link").read_bytes() == content


def test_the_guests_clocks_keep_the_hosts_time(caller):
    before = time.time()
    with waiting_job(caller, "date +%s.%N; sleep 2; date +%s.%N") as (job, first, _):
        between = time.time()
        second, after = float(job.stdout.readline()), time.time()
        job.communicate("\n")
    assert before - 1 < float(first) < between + 1
    assert between + 1 - 0.5 < second < after + 1 and after - before > 2


def test_what_a_guest_boots_from_is_built_once_even_by_two_at_once(cordon, image):
    words = "run", VM, f"--image={image}", "--", "cat", "/usr/lib/os-release"
    jobs = [cordon.start(*words) for _ in range(2)]
    assert all("Debian" in job.communicate()[0] for job in jobs)
    first = cached(cordon)
    assert sorted(name.split("-")[0] for name in first) == ["disk", "initramfs", "kernel"]
    assert cordon(*words).returncode == 0 and cached(cordon) == first


def test_a_new_build_gets_a_new_initramfs_and_an_unused_file_goes(caller):
    own = shutil.copytree(os.path.dirname(caller.program), caller.base / "own",
                          ignore=shutil.ignore_patterns("kernel"))
    (own / "kernel").symlink_to(KERNEL)
    assert caller.bare(own / "cordon", "run", VM, "true").returncode == 0
    old, = (caller.state / "vm").glob("initramfs-*")
    os.utime(old, (0, 0))
    (own / "cordon-guest").touch()
    assert caller.bare(own / "cordon", "run", VM, "true").returncode == 0
    new, = (caller.state / "vm").glob("initramfs-*")
    assert new != old


def test_a_guest_that_cannot_boot_is_explained_in_its_own_words(cordon):
    assert cordon.sh("true", VM).returncode == 0
    initramfs, = (cordon.state / "vm").glob("initramfs-*")
    initramfs.chmod(0o644)
    initramfs.write_bytes(bytes(4096))
    result = cordon.sh("echo ran", VM)
    assert (result.returncode, result.stdout) == (125, "") and "Kernel panic" in said(result)[0]
    assert cordon.record()["cleanup"]["verdict"] == "pass"


def test_a_vm_that_dies_releases_nothing_and_leaves_nothing(caller):
    with waiting_job(caller, "echo made | tee result", "--out=out") as (job, _, qemu):
        os.kill(int(qemu.name), signal.SIGKILL)
        assert job.wait(60) == 137
    assert not list(caller.folder.glob("out/*")) and not qemu.exists()
    record = caller.record()
    assert (record["outcome"]["status"], record["cleanup"]["verdict"]) == ("killed", "pass")


def test_the_npm_example_runs_in_the_vm(caller):
    result = caller.bare(sys.executable, ROOT / "examples/npm-install/demo.py", caller.program, VM,
                         timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("worked   failed") == 5 and "software emulation" in result.stdout


SAMPLE_OF_CHECKS = """job-starts pinned-image not-root-on-host capabilities nested-namespace
    socket-in-a-mount credential-in-a-mount brokered-secret host-file tcp-public terminal-query
    granted-tls-works memory-cap memory pids output-clean output-fifo unseen-file-in-place
    daemon-after-timeout no-writable-state-left credential-in-a-project""".split()


def test_verify_passes_with_a_pinned_image_and_no_waiver(caller, give_image):
    """It boots a guest for each probe, so only VM_CHECKS=all runs every check."""
    only = [] if os.environ.get("VM_CHECKS") == "all" else SAMPLE_OF_CHECKS
    result = caller("verify", "--json", "--no-waivers", VM, f"--image={give_image(caller)}",
                    "--cpus=1", "--memory=256M", "--disk=64M",
                    *(["--only", ",".join(only)] if only else []), timeout=1500)
    checks = [check for check in json.loads(result.stdout)["checks"]
              if not only or check["id"] in only]
    others = [f"{check['id']}: {check['control']}; {check['observed']}" for check in checks
              if check["verdict"] != "pass"]
    assert not others, "\n".join(others)
    assert len(checks) == len(only) if only else result.returncode == 0 and len(checks) > 100
