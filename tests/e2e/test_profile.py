"""cordon profile init and check, and how profiles are read."""
import json
import os

import jsonschema
import pytest
import yaml

from harness import ROOT, Validator, said

FULL = (ROOT / "tests/fuzz/seeds/profile/full.yaml").read_text()
SCHEMA = json.loads((ROOT / "schemas/profile.schema.json").read_text())
TOKEN = "ghp" + "_" + "aB3cD4eF5" * 4


def as_data(text):
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def check(caller, content, *flags, name="p.yaml", **options):
    caller.write("src/main.py")
    caller.write(name, content)
    return caller("profile", "check", name, *flags, **options)


def report(caller, content, *flags, **options):
    result = check(caller, content, "--json", *flags, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def test_the_starter_passes_and_is_never_overwritten(cordon):
    assert cordon("profile", "init").returncode == 0
    assert cordon("profile", "check", "cordon.yaml").returncode == 0
    mine = cordon.write("cordon.yaml", "mine")
    (cordon.folder / "link.yaml").symlink_to("absent")
    for name in ["cordon.yaml", "link.yaml"]:
        again = cordon("profile", "init", name)
        assert again.returncode == 2 and "exists already" in again.stderr
    assert mine.read_text() == "mine" and not (cordon.folder / "absent").exists()


def test_the_starters_examples_are_right_too(caller):
    starter = caller("profile", "init", "-").stdout
    filled = starter.replace("  # - ", "  - ").replace("# keep", "keep").replace("# req", "req")
    caller.write("data.csv")
    assert len(report(caller, filled.replace("/opt/toolchain", "/usr/share"))["grants"]) == 11
    for text in [starter, filled]:
        jsonschema.validate(as_data(text), SCHEMA)


def test_check_shows_a_project_and_says_that_a_cache_lasts(caller):
    caller.write("tools/bin/tool")
    caller.write("app/a.txt")
    starter = caller("profile", "init", "-").stdout
    caller.write("p.yaml", starter.replace("# project: {path: .", "project: {path: app")
                 .replace("# - {name: npm", "- {name: npm"))
    result = caller("profile", "check", "p.yaml", env={"PATH": f"{caller.folder}/tools/bin"})
    assert result.returncode == 0
    for words in ["through a change set, the project app", f"toolchain {caller.folder}/tools/bin",
                  "later jobs run, past the gate, in the cache npm", "cache_size          10G",
                  "only a watchdog holds the disk", "only a watchdog holds the cap on a cache"]:
        assert words in result.stdout


def test_the_starters_input_is_found_under_its_own_name(caller):
    starter = caller("profile", "init", "-").stdout
    caller.write("p.yaml", starter.replace("# - {path: src", "- {path: src"))
    caller.write("src/a.py", "print(42)")
    assert caller("run", "--profile=p.yaml", "python3", "src/a.py").stdout == "42\n"


def test_check_and_verify_name_every_text_that_is_left_to_edit(caller):
    caller("profile", "init", "team.yaml")
    checked = caller("profile", "check", "team.yaml")
    verified = caller("verify", "--profile=team.yaml", "--only=threat-model")
    assert "Profile team " in checked.stdout and verified.returncode == 1
    for result in checked, verified:
        assert "threat.attacker_controls, threat.worst_case: still" in result.stdout


def test_verify_gives_the_line_that_waives_a_check(caller):
    def judge(text):
        caller.write("p.yaml", text)
        result = caller("verify", "--profile=p.yaml", "--only=pinned-image", "--json")
        return next(each for each in json.loads(result.stdout)["checks"]
                    if each["id"] == "pinned-image")

    before = judge("version: 1\n")
    after = judge("version: 1\nwaive:\n" + before["observed"].split("waive:")[1])
    assert (before["verdict"], after["verdict"]) == ("fail", "waived")


def test_check_says_each_grant_with_its_reason(caller):
    result = check(caller, FULL)
    assert result.returncode == 0 and result.stderr == ""
    for line in ["private copy of src (why: the code)", "variable MODE (why: a short run)",
                 "src:/mnt/src (why: a pristine copy)", "shared-kernel is waived",
                 "host api.example.com:8443, only with GET or HEAD, only under /v1, sending at",
                 "registry for npm, only for the packages @corp/*, packages at most 9",
                 "secret API_KEY at api.example.com:8443, in the header X-Api-Key, for 5m"]:
        assert line in result.stdout


@pytest.mark.parametrize("grant", [
    "inputs: [{path: src}]", "inputs: [src]", "mounts: [{path: src, dest: /x, why: ' '}]",
    "env: {MODE: fast}", "outputs: {allow: [{kind: symlink}]}", "include_credentials: [.env]",
    "network: [a.test]", "network: [{registry: npm}]", "secrets: [A@a.test]", "ca: [src/main.py]",
])
def test_a_grant_with_no_why_fails(caller, grant):
    result = check(caller, f"version: 1\n{grant}")
    assert result.returncode == 1 and "has no why" in result.stderr
    assert not Validator(SCHEMA).is_valid(as_data(f"version: 1\n{grant}"))


def test_every_way_to_save_a_profile_reads_the_same(caller):
    clean = report(caller, FULL)
    for variant in ["\ufeff" + FULL, FULL.replace("\n", "\r\n"), FULL.encode("utf-16"),
                    "# note\n---\n" + FULL, json.dumps(as_data(FULL), indent="\t", sort_keys=True)]:
        assert report(caller, variant) == clean
    changed = report(caller, FULL.replace("1.5G", "2G"))
    assert changed["profile"]["digest"] != clean["profile"]["digest"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_its_mark_is_refused_with_the_cause(caller, encoding):
    result = check(caller, FULL.encode(encoding))
    assert result.returncode != 0
    assert "there is a NUL character; save the file as UTF-8" in result.stdout + result.stderr


def test_names_in_any_script_and_whole_numbers_with_a_point_are_read(caller):
    plan = report(caller, '{"version": 1.0, "name": "分析", "limits": {"pids": 2000.0}}')
    assert (plan["profile"]["name"], plan["limits"]["pids"]) == ("分析", "2000")


def test_the_schema_and_the_reader_know_the_same_keys(caller):
    jsonschema.validate(as_data(FULL), SCHEMA)
    for path in ROOT.glob("profiles/*.yaml"):
        jsonschema.validate(as_data(path.read_text()), SCHEMA)
        assert caller("profile", "check", path.stem).returncode == 0
    for section in ["limits", "outputs", "threat"]:
        line = check(caller, f"version: 1\n{section}: {{qqqqqqqq: 1}}").stderr
        known = line.split("; use ")[1].replace(" or ", ", ").strip().split(", ")
        assert set(known) == set(SCHEMA["properties"][section]["properties"])


@pytest.mark.parametrize("text, reason", [
    ("version: 1\nlimits:\n  memroy: 1G",
     'line 3, column 3: unknown key "memroy"; did you mean memory?'),
    ("version: 1\nmount: []", "did you mean mounts?"),
    ("version: 1\nlimits: {cpu-time: 1}", "did you mean cpu_time?"),
    ("version: 1\nname: a\nname: b", 'line 3, column 1: the key "name" is repeated from line 2'),
    ('{"version": 1, "version": 1}', "repeated"),
    ("name: a", 'start it with "version: 1"'),
    ("", "empty"),
    ("```yaml\nversion: 1\n```", "remove the ``` lines"),
    ("version: 1\nname:\u00a0a\nstrict: true", "no-break spaces"),
    ('// mine\n{\n"version": 1\n}', "JSON has no comments"),
    ("version: 2", "reads version 1"),
    ("- version: 1", "must be a map"),
    ("version: 1\n---\nversion: 1", "second document"),
    ("version: 1\nlimits: {memory: lots}", 'line 2, column 18: memory: "lots" is not a size'),
    ("version: 1\nlimits: {pids: 0}", "out of range"),
    ("version: 1\nstrict: maybe", "true or false"),
    ("version: 1\nreview_by: 2027-02-30", "YYYY-MM-DD"),
    ("version: 1\nname: ../x", "a name is"),
    ("version: 1\nexclude: [!keep ]", "in quotes"),
    ("version: 1\nworkdir: ../etc", "outside /workspace"),
    ("version: 1\ninputs: [{why: x}]", 'needs a "path"'),
    ("version: 1\noutputs: {allow: [{kind: secret, match: , why: x}]}", "match is empty"),
    ("version: 1\nwaive: [{check: pinned-image}]", 'needs a "why"'),
    ("version: 1\nwaive: [{check: seccomp, why: x}]", "unknown waivable check"),
    *[(f"version: 1\nnetwork: [{{{entry}}}]", reason) for entry, reason in [
        ("host: a.test, registry: npm", "either"),
        ("host: 'a.test:1', port: 2", "two ports"),
        ("host: a.test, methods: []", "methods is empty"),
        ("host: a.test, methods: GET HEAD", "one word"),
        ("host: a.test, paths: [v1]", "starts with /"),
        ("host: a.test, packages: {max_count: 1}", "not a host"),
        ("registry: npm, packages: {allow: []}", "allow is empty"),
        ("registry: npm, methods: [PUT]", "read-only"),
        ("registry: go, packages: {max_count: 1}", "not for go")]],
    *[(f"version: 1\nsecrets: [{{name: A, host: a.test, {entry}}}]", reason) for entry, reason in [
        ("header: content-length", "cannot carry a secret"),
        ("header: 'X: y'", "name alone"),
        ("header: X, query: y", "keep header or query"),
        ("query: y, usual_headers: true", "keep one of"),
        ("mint: [a]", "go together"),
        ("mint: a b, revoke: [c]", "no shell"),
        ("file: a, mint: [a], revoke: [c]", "one source")]],
    pytest.param("version: 1\n#" + "x" * 2**20, "too large", id="oversized"),
])
def test_a_broken_profile_gets_one_clear_line(caller, text, reason):
    result = check(caller, text)
    assert result.returncode == 2 and result.stdout == ""
    assert len(said(result)) == 1 and reason in result.stderr


def test_a_fifo_or_a_folder_as_profile_does_not_hang(caller):
    os.mkfifo(caller.folder / "p.yaml")
    for name in ["p.yaml", "./", "/dev/zero"]:
        result = caller("profile", "check", name, timeout=10)
        assert result.returncode == 2 and "regular file" in result.stderr


def test_an_alias_bomb_is_refused_quickly(caller):
    levels = [f"k{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    result = check(caller, "\n".join(["version: &a0 1", *levels]))
    assert "holds too much" in result.stderr


@pytest.mark.parametrize("text", [
    f"env: [{{name: A, value: {TOKEN}, why: x}}]", f"# {TOKEN}", f"{TOKEN}: 1",
    f'owner: "\\x67{TOKEN[1:]}"', f"env: {{DB_PASSWORD: {TOKEN[4:]}}}",
], ids=range(5))
def test_a_credential_anywhere_in_a_profile_is_refused_and_not_shown(caller, text):
    for flags in [[], ["--json"]]:
        result = check(caller, f"version: 1\n{text}", *flags)
        output = result.stdout + result.stderr
        assert result.returncode == 1 and "looks like a credential" in output
        assert "line 2" in output and TOKEN[4:] not in output


def test_what_is_missing_here_is_unknown(caller):
    for grant in ["inputs: [{path: absent, why: x}]", "env: [{name: ABSENT, why: x}]"]:
        result = check(caller, f"version: 1\n{grant}")
        assert result.returncode == 3 and "(why: x)" in result.stdout


def test_confidential_data_needs_the_shared_kernel_waived(caller):
    result = check(caller, FULL.replace("shared-kernel", "pinned-image"))
    assert result.returncode == 1 and "check: shared-kernel" in result.stderr


@pytest.mark.parametrize("isolation", ["gvisor", "vm"])
def test_confidential_data_needs_no_waiver_behind_another_kernel(caller, isolation):
    text = FULL.replace("shared-kernel", "pinned-image")
    assert check(caller, text, "--isolation", isolation).returncode == 0
    caller.write("own.yaml", f"version: 1\nisolation: {isolation}\n"
                             "threat: {sensitivity: confidential}")
    result = caller.sh("echo ran", "--profile=own.yaml", "--isolation=native")
    assert (result.returncode, result.stdout) == (125, "") and "shared-kernel" in result.stderr


def test_flags_add_grants_and_replace_limits(caller):
    base = report(caller, FULL)
    more = report(caller, FULL, "--memory", "256m", "-e", "MODE=slow", "-e", "LANG")
    assert (base["limits"]["memory"], more["limits"]["memory"]) == ("1536M", "256M")
    variables = [(grant["what"], grant["why"]) for grant in more["grants"]
                 if grant["kind"] == "env"]
    assert variables == [("MODE", "command line"), ("LANG", "command line")]
    assert len(more["grants"]) == len(base["grants"]) + 1 and more["profile"] == base["profile"]


def test_defaults_follow_the_limits_that_are_set(caller):
    limits = report(caller, "version: 1", "--disk=8G", "--timeout=1m", "--cpus=1.5")["limits"]
    assert limits == {
        "timeout": "1m", "cpu_time": "1m30s", "cpus": "1.5", "memory": "10G", "pids": "512",
        "disk": "8G", "inodes": "200000", "file_size": "8G", "output": "64M", "concurrency": "64",
        "max_size": "16G", "max_entries": "1000000", "max_depth": "8"}


def test_the_plan_digest_covers_every_flag_by_its_meaning(caller):
    def digest(*flags):
        return report(caller, "version: 1", *flags)["plan_digest"]
    flags = ["--in=src", "--in=src:a", "--mount=src:/a", "--exclude=a", "--keep=a", "--require=a",
             "--include-credential=a", "--workdir=a", "--env=A=1", "--env=A=2", "--strict",
             "--allow-output=active", "--allow-output=active:a", "--no-quarantine", "--pids=9",
             "--max-size=1M", "--max-entries=9", "--max-depth=2", "--allow-host=a.test",
             "--allow-host=a.test:443", "--allow-private=a.test:443", "--allow-registry=npm",
             "--allow-registry=pip", "--secret=A@a.test", "--secret=B@a.test",
             "--secret=A@a.test,header=Authorization", "--secret=A@a.test,query=a",
             "--secret=A@a.test,query=b", "--ca=src/main.py"]
    assert len({digest(), *map(digest, flags)}) == len(flags) + 1
    assert digest("--memory=1G", "--in=src") == digest("--in=./src/", "--memory=1024MiB")
