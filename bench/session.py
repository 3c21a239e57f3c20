"""What one more command costs in a session."""
import subprocess

from timing import bubblewrap, cordon, interleaved, report


def main() -> None:
    session = subprocess.run(cordon("session", "start"), stdout=subprocess.PIPE, text=True,
                             check=True).stdout.strip()
    try:
        commands = {"cordon": cordon("session", "exec", session, "--", "/bin/true"),
                    "bubblewrap": bubblewrap("/bin/true")}
        interleaved(commands, 20)
        report("session exec", interleaved(commands, 500), "0.5")
    finally:
        subprocess.run(cordon("session", "stop", session), check=True)
