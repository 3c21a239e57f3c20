"""A Debian guest with systemd and pure cgroup v2, for host set-ups that this machine is not."""
from guest.machine import Account, Guest, boot

__all__ = ["Account", "Guest", "boot"]
