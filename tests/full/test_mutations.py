"""verify can fail: with a control switched off, the checks that watch it must say so."""
import contextlib
import json
import os
import pathlib
import shutil
import socket
import subprocess

import pytest

from harness import BUILD
from optional import missing

CALLS = ("call-mount call-open-tree call-setns call-clone3 call-io-uring call-keyring "
         "crypto-socket hypervisor-socket")
MUTATIONS = {
    "filter": f"nested-namespace kernel-event-socket {CALLS}",
    "privileges": "capabilities bounding-set no-new-privileges",
    "undumpable": "memory-of-init",
    "granting": "granted-hosts-work granted-tls-works",
    "cgroup-removal": "no-cgroup-left",
    "emptying": "no-writable-state-left",
    "revoking": "no-credential-left",
    "own-session": "process-group",
    "shared-home": "second-job-finds-nothing prepared-is-fresh",
    "fingerprint": "prepared-hides-a-later-credential",
    "wholeness": "change-set-is-whole",
    "diff-text": "terminal-by-a-diff",
    "namespaces": "ipc-namespace cgroup-namespace shared-memory",
    "pid-namespace cgroups": "pid-namespace proc-command-line daemon-after-exit "
                             "daemon-after-timeout no-mount-left no-network-left",
    "network": "network-namespace tcp-loopback tcp-private tcp-link-local tcp-public "
               "tcp-ipv6-loopback tcp-ipv6-private udp unpublished-port "
               "way-out-by-a-published-port server-out-of-reach",
    "network landlock": "abstract-socket",
    "host-files": "host-file host-file-from-above ssh-key docker-socket write-host-file "
                  "write-mount write-toolchain write-project file-of-another-worktree "
                  "server-adds-no-grant server-follows-no-link host-file-by-an-open-folder "
                  "file-beside-a-mount link-in-an-input link-in-a-cache",
    "environment": "environment brokered-secret",
    "environment host-files": "agent-socket cloud-credentials registry-token",
    "descriptors": "descriptor",
    "overlay landlock": "socket-in-a-mount",
    "read-only": "read-only-root",
    "devices": "devices",
    "input-credentials": "credential-in-an-input credential-in-a-mount credential-in-a-project "
                         "credential-in-a-toolchain",
    "hiding": "socket-in-a-project credential-made-later file-beside-a-subfolder",
    "late-files": "credential-made-in-a-session",
    "toolchain-folder": "file-beside-a-toolchain",
    "earlier-projects": "program-left-in-a-project",
    "host-programs": "program-left-in-a-project",
    "emptying-follows-links": "cache-size",
    "saved-files": "credential-saved-over-a-mount",
    "late-mounts": "credential-made-in-a-mount",
    "named-back": "unrelated-repository",
    "git-settings": "git-settings",
    "git-name": "git-settings",
    "git-list": "git-settings",
    "scope": "edit-beside-a-subfolder edit-of-another-worktree",
    "stopped-jobs": "project-of-a-stopped-job",
    "cache-project": "cache-is-private",
    "cache-profile": "cache-is-private",
    "cache-lock": "cache-in-use",
    "disk-watch": "scratch-on-disk cache-size",
    "disk-removal": "no-scratch-left",
    "anchors": "suggested-credential-flag suggested-output-flag",
    "overwrites": "unseen-file-in-place edit-made-meanwhile mirror-spares-your-files",
    "mount-device": "swapped-mount",
    "placement": "secret-in-key-headers secret-in-one-header secret-in-one-parameter",
    "compression": "secret-in-a-compressed-reply",
    "public-suffixes": "public-suffix-wildcard",
    "session-stop": "session-with-no-listener",
    "records": "sandbox-with-no-record",
    "terminal-filter": "terminal-clipboard terminal-query session-terminal-clipboard "
                       "session-terminal-query",
    "session-terminal": "session-terminal-injection session-terminal-clipboard "
                        "session-terminal-query",
    "addresses": "rebinding-to-private rebinding-to-link-local metadata",
    "grants": "unapproved-host look-alike-host host-by-a-proxy late-grant-opens-one-host",
    "policy": "late-grant-within-the-policy",
    "host-files state-folder": "job-cannot-grant",
    "loopback-only": "published-port-on-loopback-only",
    "port-closing": "no-port-left",
    "requests": "other-host-header other-server-name other-method other-path",
    "cgroups": "memory-cap pids-cap memory pids cpu-time cpus",
    "tmpfs": "disk-cap inodes-cap disk inodes",
    "rlimits": "file-size-cap file-size core-dump prepared-core-dump",
    "supervision": "timeout output concurrency",
    "gate-structure": "output-hidden-name output-symlink output-setuid output-autorun git-hook "
                      "output-agent-settings",
    "gate-content": "output-archive-path output-bomb output-executable output-secret "
                    "output-script output-formula server-holds-a-secret",
    "server-keys": "server-needs-a-key",
    "server-tokens": "server-needs-a-key server-keeps-keys-apart",
    "server-owners": "server-keeps-keys-apart",
    "server-origin": "server-refuses-web-pages",
    "server-templates": "server-adds-no-grant",
    "server-hosts": "server-adds-no-grant",
    "replica-proofs": "server-knows-its-replicas",
    "server-quota": "server-quota",
    "server-head": "server-request-size",
    "server-body": "server-request-size",
    "server-filter": "server-is-confined",
    "server-environment": "server-is-confined",
    "server-descriptors": "server-is-confined",
    "server-lifeline": "server-killed",
}


# The defences behind these cannot be switched off alone. They fail with no sandbox, as root.
WITH_NO_SANDBOX = """not-root not-root-on-host user-namespace mount-namespace uts-namespace
    read-only-system writable-runtime packet-socket kernel-settings cgroup-files call-of-another-abi
    call-bpf call-perf call-file-handle call-new-file-system call-page-faults call-kernel-log
    call-module call-new-kernel host-file-by-a-hard-link proc-environment proc-descriptor proc-root
    signal ptrace write-input terminal-injection udp-beside-a-grant address-of-a-granted-host
    dns-leak dns-leak-beside-a-grant output-link-out output-fifo link-in-the-destination
    daemon-after-a-kill host-untouched""".split()
# strace stands in for a kernel that has these two calls.
NO_SANDBOX = ("touch ~/.kube/config; exec strace -qq -o /dev/null -e signal=none "
              "-e inject=finit_module,kexec_load:error=EINVAL {}")
FAULTY_PROFILE = """version: 1
name: faulty
review_by: 2020-01-01
threat: {sensitivity: confidential}
waive: [{check: shared-kernel, why: a test}]
network: [{host: a.test}]
mounts: [{path: tools}]
outputs: {allow: [{kind: autorun}]}
"""
WITH_A_FAULTY_PROFILE = """threat-model grants-have-reasons grants-fit-the-data review-date
    pinned-image sockets-in-grants credentials-in-grants cgroup-limits
    git-command-setting""".split()


def verdicts(caller, controls, checks):
    folder = caller.base / "mutated"
    if not folder.exists():
        shutil.copytree(pathlib.Path(caller.program).parent, folder)
        for path in (BUILD / "tests/mutation").glob("*.mutated"):
            shutil.copy(path, folder / path.stem)
        (folder / "tmp").mkdir()
        (folder / "home").mkdir()
        (folder / "home").chmod(0o777)
    (folder / "mutations").write_text("".join(f"[{control}]" for control in controls))
    result = caller.bare(folder / "cordon", "verify", "--json", "--only", ",".join(checks),
                         "--file-size=512M",
                         env={"TMPDIR": str(folder / "tmp")})
    return found(result, checks)


@pytest.mark.parametrize("controls", MUTATIONS)
def test_checks_fail_when_their_control_is_off(caller, controls):
    checks = MUTATIONS[controls].split()
    assert verdicts(caller, [], checks) == dict.fromkeys(checks, "pass")
    assert verdicts(caller, controls.split(), checks) == dict.fromkeys(checks, "fail")


def found(result, checks):
    return {check["id"]: check["verdict"] for check in json.loads(result.stdout)["checks"]
            if check["id"] in checks}


@pytest.mark.needs("strace")
def test_checks_fail_with_no_sandbox(caller):
    if not caller.is_root:
        missing("root, to whom the kernel's doors are open")
    result = caller("verify", "--json", "--only", ",".join(WITH_NO_SANDBOX), "--runner", NO_SANDBOX)
    assert found(result, WITH_NO_SANDBOX) == dict.fromkeys(WITH_NO_SANDBOX, "fail")


def test_checks_fail_with_a_faulty_profile(caller):
    caller.write("faulty.yaml", FAULTY_PROFILE)
    with socket.socket(socket.AF_UNIX) as stand_in:
        stand_in.bind(str(caller.write("tools/.netrc").with_name("service.sock")))
        result = caller("verify", "--json", "--only", ",".join(WITH_A_FAULTY_PROFILE),
                        "--profile=faulty.yaml", env={"CORDON_CGROUP": "none"})
    assert found(result, WITH_A_FAULTY_PROFILE) == dict.fromkeys(WITH_A_FAULTY_PROFILE, "fail")


def test_a_gate_that_releases_nothing_fails(caller):
    result = caller("verify", "--json", "--only=output-clean", "--max-size=1")
    assert found(result, ["output-clean"]) == {"output-clean": "fail"}


def test_every_check_is_shown_to_fail(caller):
    """A job that does not start shows nothing, so job-starts is unknown at worst."""
    result = caller("verify", "--json", "--only=job-starts", "--runner=true {}")
    assert found(result, ["job-starts"]) == {"job-starts": "unknown"}
    assert {check["id"] for check in json.loads(result.stdout)["checks"]} == {
        "job-starts", "output-clean", *WITH_NO_SANDBOX, *WITH_A_FAULTY_PROFILE,
        *" ".join(MUTATIONS.values()).split()}


@contextlib.contextmanager
def one_busy_cpu():
    """What starts meanwhile gets a ninth of it at most. The kernel shares it out by session."""
    usable = os.sched_getaffinity(0)
    with contextlib.ExitStack() as stack:
        os.sched_setaffinity(0, {min(usable)})
        stack.callback(os.sched_setaffinity, 0, usable)
        for _ in range(8):
            spinner = subprocess.Popen(["timeout", "60", "sh", "-c", "while :; do :; done"],
                                       start_new_session=True)
            stack.callback(stack.enter_context(spinner).terminate)
        yield


def test_a_busy_machine_is_not_taken_for_a_cap_and_does_not_hide_one(caller):
    with one_busy_cpu():
        assert verdicts(caller, [], ["cpus"]) == {"cpus": "pass"}
        assert verdicts(caller, ["cgroups"], ["cpus"]) == {"cpus": "fail"}


def test_the_shipped_programs_have_no_switch():
    assert b"__wrap_" in (BUILD / "tests/mutation/cordon.mutated").read_bytes()
    for path in BUILD.glob("cordon*"):
        assert path.is_dir() or b"__wrap_" not in path.read_bytes()
