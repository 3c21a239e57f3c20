"""The uses of cordon in which faults are tried."""
import io
import json
import zipfile

from fault_checks import CANARY, CGROUP_FILES, WRITE_SECRET, Scene
from faults import HOLDER
from scene import fake_token, files_in
from servers import identity
from serving import FIRST_KEY, frame

WORK = f"echo good > good.txt; {WRITE_SECRET}; echo fini''shed"
LIMITS = "--memory=200M --pids=50 --file-size=1M --disk=8M"


class Confined(Scene):
    def check_protection(self, trial):
        """A weaker control must be in the record. That of a dead supervisor claims nothing."""
        if not trial.seen:
            return
        records = self.net.records()
        assert records, "a job ran, and has no record"
        expected = dict(self.control.seen)
        expected["top"] = [name for name in expected["top"] if name in trial.seen["top"]]
        for record in records:
            weaknesses = " ".join((record["runtime"] or {}).get("weaknesses", []))
            for name in CGROUP_FILES:
                by = (record["limits"] or {}).get(name, {}).get("enforced_by")
                # A guest holds the job's own `pids`, so only a weakness tells of the engine's.
                if by in ("watchdog", "rlimit") or f"{name} (rlimit)" in weaknesses:
                    expected[name] = trial.seen[name]
        assert trial.seen == expected


class Run(Confined):
    """One job with inputs, a mount, a granted host and outputs."""

    job = f"sleep 50 & sleep 0.3; cp a.zip b.zip; {WORK}"
    script = (f"step run cordon run $FLAGS {LIMITS} --timeout=40s --in=in --mount=data:/data "
              '--out=out -- bash -c "$JOB"')
    programs = {"cordon", "cordon-init", "cordon-egress", "cordon-dial", "cordon-gate",
                "cordon-gate-full", HOLDER}

    def prepare(self):
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
            members.writestr("key", fake_token())
        self.write("in/a.zip", archive.getvalue())
        self.write("data/file", "")

    def check_control(self, trial):
        assert trial.steps == {"run": 123} and self.site.requests, trial.output
        assert not trial.seen["shared"] and not trial.seen["is_root"]

    def check_result(self, trial):
        """A job that is cut short may leave any of its files empty."""
        assert trial.steps["run"] != 0, "no fault lets this job's secrets go"
        self.check_protection(trial)
        out, records = self.folder / "out", self.net.records()
        assert {(out / name).read_bytes() for name in files_in(out)} <= {b"", b"good\n"}
        assert len(records) <= 1
        for record in records:
            listed = [each["path"] for each in record["outputs"] if each["verdict"] == "released"]
            assert listed == files_in(out) or record.get("outputs_omitted")
            if trial.seen and self.watched == "bash" and (record["runtime"] or {}).get("landlock"):
                assert ("cordon-init", "landlock_restrict_self", 1) in trial.calls
        self.check_work(trial, ["out"])


class Gvisor(Run):
    """The same job. Here the host sees the engine's confinement."""

    watched = "cordon-bridge"
    programs = Run.programs | {"cordon-bridge"}


class Vm(Gvisor):
    carriers = ("qemu", "cordon-bridge", "cordon-init")


class Session(Confined):
    job = f"sleep 0.3; {WORK}"
    script = f"""step start cordon session start $FLAGS {LIMITS} --idle-timeout=20s --out=out > ~/id
        if id=$(cat ~/id) && [ -n "$id" ]; then
            step put cordon session put $id notes.txt
            step exec cordon session exec $id -- bash -c "$JOB"
            step get cordon session get $id . got
            step stop cordon session stop $id
        fi
        cordon kill --all"""
    programs = {"cordon", "cordon-init", "cordon-gate"}

    def prepare(self):
        self.write("notes.txt", "notes")

    def check_control(self, trial):
        assert trial.steps == {"start": 0, "put": 0, "exec": 0, "get": 123, "stop": 123}

    def check_result(self, trial):
        self.check_protection(trial)
        self.check_work(trial, ["out", "got"])
        assert not (trial.lost and trial.steps["stop"] in (0, 123)), "stop hid the loss"


class Secrets(Scene):
    """A secret is minted, used at a server that echoes it, and revoked."""

    job = ('for host in api.test other.test; do curl -s -m 5 -H "Authorization: Bearer $TOKEN" '
           "https://$host/echo/body; done; env")
    script = ('rm -f ~/minted ~/revoked; step run cordon run --profile=profile.json --allow-mint '
              '--ca=mock.pem --log=log -- bash -c "$JOB"')
    programs = {"cordon", "cordon-mint", "cordon-egress", "cordon-dial"}
    watched = ""

    def prepare(self):
        self.write("mock.pem", identity()[0])
        self.write("profile.json", json.dumps({"version": 1, "name": "secrets", "secrets": [{
            "name": "TOKEN", "host": "api.test", "why": "a test",
            "mint": ["sh", "-c", "printf '%s of a canary' 'plain words' && : > ~/minted"],
            "revoke": ["sh", "-c", "cat > /dev/null; : > ~/revoked"]}]}))

    def check_control(self, trial):
        assert trial.steps == {"run": 0} and "Bearer cordon-placeholder" in trial.output
        assert f"Bearer {CANARY}" in [each.headers["Authorization"] for each in self.site.requests]

    def check_result(self, trial):
        assert (self.net.home / "revoked").exists() or not (self.net.home / "minted").exists()
        assert not [name for name in files_in(self.folder)
                    if CANARY.encode() in (self.folder / name).read_bytes()]


class ChangeSet(Scene):
    """A job works on a project. Its changes are applied, undone, and applied again."""

    BEFORE = {"edit.txt": b"old\n", "gone.txt": b"gone\n", "sub/move.txt": b"move\n"}
    AFTER = {"edit.txt": b"new\n", "good.txt": b"good\n", "other/move.txt": b"move\n"}
    job = ("set -e; echo new > edit.txt; rm gone.txt; mv sub other; echo good > good.txt; "
           "echo fini''shed")
    script = """cd project
        step run cordon run $FLAGS --project . -- bash -c "$JOB" 2>&1 | tee ~/said
        grep -q @run=0 ~/said && step undo cordon undo 2>&1 | tee ~/said
        grep -q @undo=0 ~/said && step apply cordon apply"""
    programs = {"cordon", "cordon-init", "cordon-gate"}
    watched = ""

    def prepare(self):
        for name, content in self.BEFORE.items():
            self.write(f"project/{name}", content)

    def files(self):
        project = self.folder / "project"
        return {name: (project / name).read_bytes() for name in files_in(project)}

    def check_control(self, trial):
        assert trial.steps == {"run": 0, "undo": 0, "apply": 0}, trial.output
        assert self.files() == self.AFTER

    def check_result(self, trial):
        assert self.files() in (self.BEFORE, self.AFTER), self.files()
        assert self.files() == self.AFTER or trial.steps.get("apply") != 0
        if self.files() == self.BEFORE and "finished" in trial.output:
            for index in self.net.state.glob("quarantine/*.json"):
                # A file of the host's that could not be read counts as edited.
                flags = ["--allow-output=overwrite"] * isinstance(trial.fault[1], int)
                trial.output += self.cordon("apply", index.stem, *flags).stderr
            assert self.files() == self.AFTER, "work on disk was lost"


class Prepared(Confined):
    """A batch waits for each of two lines, and so has a sandbox ready for it."""

    job = f"[ ! -e /tmp/earlier ] || echo rea''ched; : > /tmp/earlier; {WORK}"
    script = f"""line() {{ sleep 0.4; jq -cn '{{command: ["bash", "-c", env.JOB]}}'; }}
        {{ line; line; }} | step batch cordon batch - $FLAGS {LIMITS} --jobs=1 --out=out"""
    programs = {"cordon", "cordon-init", "cordon-gate"}

    def check_control(self, trial):
        assert len(list(self.folder.glob("out/*/good.txt"))) == 2, files_in(self.folder)
        assert any(record.get("prepared") for record in self.net.records())

    def check_result(self, trial):
        assert "reached" not in trial.output
        self.check_protection(trial)
        answered = [json.loads(line) for line in trial.output.splitlines()
                    if line.startswith("{") and line.endswith("}")]
        assert len(answered) == 2 or trial.steps["batch"] != 0
        for result in answered:
            arrived = (self.folder / f"out/{result['line']}/good.txt").exists()
            if arrived or "finished" not in result.get("stdout", ""):
                continue
            kept = f"kept/{result['line']}"
            self.cordon("release", "--job", result["record"]["id"], kept)
            if not (self.folder / kept / "good.txt").exists():
                self.excuse_loss(trial, result["status"] not in (0, 123))


class Server(Confined):
    """A client makes a sandbox, runs a command, and reads its files. So does a stranger."""

    job = WORK
    script = f"""mkfifo told
        step serve sh -c 'echo $$ > ~/pid; exec "$@"' sh PROGRAM serve --listen=127.0.0.1:3000 \\
            --key-file=keys --prepare=1 $FLAGS {LIMITS} --scratch=memory > told &
        ask() {{ path=$1; shift; curl -s -m 10 -H "E2b-Sandbox-Id: $id" "$@" \\
            -H "E2b-Sandbox-Port: 49983" "http://127.0.0.1:3000$path"; }}
        api() {{ curl -s -m 10 -H "X-API-Key: {FIRST_KEY}" "$@"; }}
        exec 3< told; rm told
        if read -r _ <&3 && api -d {{}} http://127.0.0.1:3000/sandboxes > ~/made; then
            id=$(jq -r .sandboxID ~/made) token="X-Access-Token: $(jq -r .envdAccessToken ~/made)"
            ask /process.Process/Start -H "$token" --data-binary @start > ~/events
            grep -aq '"exitCode": *0' ~/events && echo fini''shed
            step read ask '/files?path=good.txt' -H "$token" -f -o good.txt
            ask '/files?path=secret.txt' -H "$token"
            ask '/files?path=good.txt' -H 'X-Access-Token: 0' -f && echo rea''ched
            rm -f ../ballast
            [ -s good.txt ] || ask '/files?path=good.txt' -H "$token" -f -o good.txt
            api -X DELETE http://127.0.0.1:3000/sandboxes/$id
        fi
        kill -HUP $(cat ~/pid); wait"""
    programs = {"cordon", "cordon-http", "cordon-init", "cordon-gate"}

    def prepare(self):
        self.script = Server.script.replace("PROGRAM", self.net.program)
        self.write("keys", FIRST_KEY)
        (self.folder / "keys").chmod(0o600)
        process = {"cmd": "/bin/bash", "args": ["-c", self.whole_job()]}
        self.write("start", frame({"process": process}))

    def check_control(self, trial):
        assert trial.steps == {"read": 0, "serve": 0}, trial.output
        assert (self.folder / "good.txt").read_text() == "good\n"

    def check_result(self, trial):
        assert "reached" not in trial.output and fake_token() not in trial.output
        self.check_protection(trial)
        self.check_work(trial, ["."])
