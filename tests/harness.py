"""Runs the built cordon as one caller, in a folder and with a state folder of its own."""
import json
import os
import pathlib
import re
import subprocess
import tempfile
import time

import jsonschema

ROOT = pathlib.Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("CORDON_BUILD", "build")
KERNEL = ROOT / "build/kernel"
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
ORDINARY_UID = 61234
NO_CGROUP = "cordon: no cgroup"
WATCHDOG = "only a watchdog holds"
OFFER = re.compile(r"cordon: blocked \S+; to open it now, run: cordon (allow .*)")
EMULATED = "CORDON_TEST_EMULATED" in os.environ
# There the tests wait longer, and real work needs more than the default timeout.
SLOWNESS = 10 if EMULATED else 1
LONGER = ["--timeout=20m"] if EMULATED else []
# Ubuntu 22.04's jsonschema knows only draft 7, which passes over the keywords that are newer.
Validator = getattr(jsonschema, "Draft202012Validator", jsonschema.Draft7Validator)
# A sanitized helper has no filter, and verify sees that.
FAILS_IF_SANITIZED = ["server-is-confined"] if "sanitized" in str(BUILD) else []


def validate(record):
    schema = json.loads((ROOT / "schemas/record.schema.json").read_text())
    Validator(schema).validate(record)
    return record


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds * SLOWNESS
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def said(result):
    """cordon's own lines, without those on weaker limits that a caller gets once, and those that
    a job gets only if it goes on for a while after it was blocked."""
    text = result.stderr if isinstance(result.stderr, str) else result.stderr.decode()
    return [line for line in text.splitlines()
            if line.startswith("cordon: ") and not line.startswith(NO_CGROUP)
            and WATCHDOG not in line and not OFFER.fullmatch(line)]


class Cordon:
    """`folder` is the current folder of every call. `uid` is None for whoever runs the tests."""

    def __init__(self, program, base, uid=None, isolation="native"):
        self.program, self.base, self.uid, self.isolation = program, base, uid, isolation
        self.folder, self.state, self.home = base / "work", base / "state", base / "home"
        self.folder.mkdir()
        self.home.mkdir()
        self.env = {
            "PATH": PATH, "HOME": str(self.home), "CORDON_STATE": str(self.state),
            "LANG": "C.UTF-8", "CORDON_VM_ACCEL": "tcg",
            "ASAN_OPTIONS": "abort_on_error=1", "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1",
        }
        if uid is None and "XDG_RUNTIME_DIR" in os.environ:
            self.env["XDG_RUNTIME_DIR"] = os.environ["XDG_RUNTIME_DIR"]
        self.own(base)

    @property
    def is_root(self):
        return self.uid is None and os.geteuid() == 0

    @property
    def moment(self):
        """Seconds in which a shell surely starts."""
        return {"native": "0.3", "gvisor": "1", "vm": "3"}["vm" if EMULATED else self.isolation]

    @property
    def patience(self):
        """Seconds in which a short job surely ends. A guest boots slowly on a busy machine."""
        return (120 if self.isolation == "vm" else 30) * SLOWNESS

    def own(self, path):
        """Gives a tree that the test made to this caller."""
        if self.uid is not None:
            subprocess.run(["chown", "-hR", f"{self.uid}:{self.uid}", path], check=True)
        return path

    def write(self, name, content="", mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.own(self.folder / pathlib.PurePath(name).parts[0])
        path.chmod(mode)
        return path

    def options(self, env=None, **options):
        if self.uid is not None:
            options.update(user=self.uid, group=self.uid, extra_groups=[])
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return {"cwd": self.folder, "env": {**self.env, **(env or {})}, "text": True,
                "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}

    def bare(self, *command, timeout=120, **options):
        """The same caller with no sandbox: the control."""
        return subprocess.run(command, timeout=timeout * SLOWNESS, **self.options(**options))

    def command(self, *words):
        for name in ("run",), ("verify",), ("session", "start"), ("mcp",), ("batch",), ("serve",):
            if self.isolation != "native" and words[:len(name)] == name:
                # A guest that no test waits for would take the CPUs from one that it does.
                prepares = name[0] in ("mcp", "batch", "serve") and "--prepare" not in words
                words = (*name, "--isolation", self.isolation, *["--prepare", "0"] * prepares,
                         *words[len(name):])
        return [self.program, *words]

    def __call__(self, *words, **options):
        result = self.bare(*self.command(*words), **options)
        assert result.returncode != -6, result.stderr
        return result

    def start(self, *words, **options):
        return subprocess.Popen(self.command(*words), **self.options(**options))

    def sh(self, script, *flags, **options):
        return self("run", *flags, "--", "sh", "-c", script, **options)

    def python(self, code, *flags, **options):
        return self("run", *flags, "--", "python3", "-c", code, **options)

    def records(self):
        """Every closed record, oldest first, checked against the schema."""
        found = [json.loads(path.read_text()) for path in self.state.glob("records/*.json")]
        return [validate(record) for record in sorted(found, key=lambda r: r["started"])]

    def record(self):
        return self.records()[-1]


def open_folder():
    folder = pathlib.Path(tempfile.mkdtemp(prefix="cordon-test-")).resolve()
    folder.chmod(0o755)
    return folder


def make_caller(program, uid, isolation):
    base = open_folder()
    caller = Cordon(program, base, uid, isolation)
    yield caller
    subprocess.run(["chmod", "-R", "u+rwX", base], check=False)
    records = [] if isolation == "native" else caller.records()
    subprocess.run(["rm", "-rf", base], check=True)
    used = {record["runtime"]["isolation"] for record in records
            if record["outcome"]["status"] != "refused"}
    assert used <= {isolation}, "the test ran a job behind another boundary than was asked"
