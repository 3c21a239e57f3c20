"""What the VM boundary adds to a bare QEMU boot of the same kernel."""
import os
import subprocess
from pathlib import Path

from prepared import await_idle, prepared_job
from timing import BUILD, cordon, interleaved, report

POWER_OFF = "#include <sys/reboot.h>\nint main(void) { return reboot(RB_POWER_OFF); }\n"
ROUNDS = 15


def descendants(pid: int) -> list[int]:
    children = [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
                for child in path.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def own_command() -> list[str]:
    """QEMU's command line, as a running job has it."""
    with subprocess.Popen(cordon("run", "--isolation=vm", "--", "sh", "-c", "echo; read line"),
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert job.stdout
        job.stdout.readline()
        commands = [Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1]
                    for pid in descendants(job.pid)]
    return next(command for command in commands if command and "qemu" in command[0])


def empty_initramfs(scratch: Path) -> Path:
    """Its init loads no module, and powers off at once."""
    subprocess.run(["cc", "-static", "-s", "-xc", "-", "-o", scratch / "init"],
                   input=POWER_OFF.encode(), check=True)
    subprocess.run(["cpio", "--quiet", "-o", "-Hnewc", "-O", "initramfs"], input=b"init\n",
                   cwd=scratch, check=True)
    return scratch / "initramfs"


def bare(own: list[str], initramfs: Path, options: dict[str, str]) -> list[str]:
    """A machine of the same kind and size, with no device."""
    same = {name: own[own.index(name) + 1]
            for name in ("-machine", "-accel", "-cpu", "-smp", "-m", "-append")}
    return [own[0], "-nodefaults", "-no-reboot", "-display", "none", "-serial", "null",
            "-initrd", str(initramfs),
            *(word for pair in (same | options).items() for word in pair)]


def main(scratch: Path) -> None:
    own, initramfs = own_command(), empty_initramfs(scratch)
    packaged = os.environ.get("CORDON_VM_KERNEL") or next(BUILD.glob("kernel/boot/vmlinuz-*"))
    unpacked = next(Path(os.environ["CORDON_STATE"]).glob("vm/kernel-*"))
    tuned = bare(own, initramfs, {"-kernel": str(unpacked)})
    times = interleaved({
        "cordon": cordon("run", "--isolation=vm", "--", "/bin/true"),
        "plain QEMU": bare(own, initramfs, {
            "-kernel": str(packaged), "-cpu": "max",
            "-append": "console=ttyS0 quiet panic=-1 tsc_early_khz=2000000 tsc=reliable"}),
        "tuned QEMU": tuned,
    }, ROUNDS)
    for name, what in ("plain QEMU", "as packaged"), ("tuned QEMU", "booted as cordon does"):
        report(f"vm, against the kernel {what}", {"cordon": times["cordon"], name: times[name]},
               "1.15")
    with prepared_job("--isolation=vm") as ask:
        report("vm, prepared", interleaved({"cordon": ask, "tuned QEMU": tuned}, 7, await_idle),
               "0.2")
