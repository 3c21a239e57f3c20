"""What is refused before a job exists. Each refusal has a near miss that passes."""
import json
import os
import socket

import pytest

from harness import said

TOKEN = "ghp" + "_" + "aB3cD4eF5" * 4


def refusal(caller, *flags, **options):
    result = caller("run", *flags, "--", "echo", "ran", **options)
    assert (result.returncode, result.stdout) == (125, ""), result.stderr
    (line,) = said(result)
    return line


def accepted(caller, *flags, **options):
    result = caller("profile", "check", "--json", *flags, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def make_socket(path):
    """A stand-in that nothing listens on."""
    with socket.socket(socket.AF_UNIX) as stand_in:
        stand_in.bind(str(path))
    return path


@pytest.mark.parametrize("path", ["/", "/etc", "/run", "/var", "/tmp", "/proc", "/sys", "/dev",
                                  "/dev/shm", "/home", "/usr/.."])
def test_system_folders_are_refused_as_a_whole(caller, path):
    for flag in ["--in", "--mount"]:
        result = caller("profile", "check", flag, f"{path}:place")
        assert result.returncode == 1 and "the job needs" in result.stderr


def test_parts_of_system_folders_are_fine(caller):
    assert len(accepted(caller, "--mount=/etc/ssl/certs", "--mount=/usr/share:ro")["grants"]) == 2


@pytest.mark.parametrize("flag", ["--in", "--mount"])
def test_a_home_is_refused_and_a_project_in_it_is_not(cordon, flag):
    (cordon.home / "project").mkdir()
    (cordon.base / "link").symlink_to(cordon.home)
    for path in [cordon.home, cordon.base / "link", "../home", "~"]:
        assert "is a home folder" in refusal(cordon, flag, path)
    assert "holds the home folder" in refusal(cordon, flag, cordon.base)
    accepted(cordon, flag, "~/project")


@pytest.mark.parametrize("file, refused", [
    (".ssh/id", ["", ".ssh", ".ssh/id"]),
    (".aws/credentials", ["", ".aws"]),
    (".kube/config", ["", ".kube"]),
    (".docker/config.json", ["", ".docker"]),
    (".config/gcloud/x", ["", ".config", ".config/gcloud"]),
])
def test_credential_stores_and_what_holds_them_are_refused(caller, file, refused):
    caller.write(f"backup/{file}", "x")
    caller.write("backup/.config/editor/settings", "x")
    for path in refused:
        assert "the job needs" in refusal(caller, "--mount", f"backup/{path}")
    accepted(caller, "--mount", "backup/.config/editor")


def test_a_projects_own_docker_folder_is_no_store(caller):
    caller.write(".docker/Dockerfile")
    assert len(accepted(caller, "--in=.", "--in=.docker")["grants"]) == 2


def test_a_store_that_the_home_links_to_is_refused(caller):
    caller.write("dotfiles/keys/x")
    accepted(caller, "--in", "dotfiles/keys")
    (caller.home / ".ssh").symlink_to(caller.folder / "dotfiles/keys")
    assert "SSH keys" in refusal(caller, "--in", "dotfiles/keys")


def test_sockets_and_their_folders_are_refused(caller):
    for name in ["engine", "agent", "runtime"]:
        (caller.folder / name).mkdir()
    agent = make_socket(caller.folder / "agent/s")
    accepted(caller, "--mount=engine", "--mount=agent", "--mount=runtime")
    make_socket(caller.folder / "engine/docker.sock")
    os.mkfifo(caller.folder / "fifo")
    assert "control socket docker.sock" in refusal(caller, "--mount=engine")
    assert "is a socket" in refusal(caller, "--mount=engine/docker.sock")
    assert "is a FIFO" in refusal(caller, "--in=fifo")
    assert "control socket" in refusal(caller, "--mount=agent", env={"SSH_AUTH_SOCK": str(agent)})
    runtime = {"XDG_RUNTIME_DIR": str(caller.folder / "runtime")}
    assert "XDG_RUNTIME_DIR" in refusal(caller, "--mount=runtime", env=runtime)


def test_only_a_copy_may_hold_the_state_folder(caller):
    inside = {"CORDON_STATE": str(caller.folder / "state")}
    accepted(caller, "--in=.", env=inside)
    assert "state folder" in refusal(caller, "--mount=.", env=inside)
    assert "cordon's state" in refusal(caller, "--in=state", env=inside)


def test_a_symlink_cannot_lead_a_relative_path_out(cordon):
    outside = cordon.base / "outside"
    outside.mkdir()
    (outside / "p.yaml").write_text("version: 1")
    cordon.write("inside/a")
    for name, target in [("out", outside), ("near", "inside"), ("here", ".")]:
        (cordon.folder / name).symlink_to(target)
    for flags in ["--in=out", "--mount=out/p.yaml", "--profile=out/p.yaml", "--in=here/../outside",
                  "--in=../work/out", "--ca=out/p.yaml"]:
        assert "out of the current folder" in refusal(cordon, flags)
    accepted(cordon, "--in=near", "--in=../outside", "--in", outside)


@pytest.mark.parametrize("flag", ["--in", "--mount"])
def test_a_credential_file_needs_its_own_grant(cordon, flag):
    cordon.write("app/.env", "A=1")
    assert "add --include-credential " in refusal(cordon, flag, "app/.env")
    accepted(cordon, flag, "app/.env", "--include-credential", ".env")


@pytest.mark.parametrize("flags, env", [
    (["-e", f"A={TOKEN}"], {}), (["-e", "A"], {"A": TOKEN}), (["-e", TOKEN], {}),
    (["-e", f"DB_PASSWORD={TOKEN[4:]}"], {}), (["--secret", f"A={TOKEN[4:]}"], {}),
], ids=range(5))
def test_a_raw_credential_is_refused_and_kept_nowhere(cordon, flags, env):
    assert TOKEN[4:] not in refusal(cordon, *flags, env=env)
    assert cordon.record()["outcome"]["status"] == "refused"
    assert TOKEN[4:] not in json.dumps(cordon.records())


def test_a_cpu_without_sse42_masks_the_same(caller):
    old_cpu = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-SSE4_2"}
    caller("run", "--", "echo", TOKEN, env=old_cpu)
    assert caller.record()["command"] == ["echo", "[masked: GitHub token]"]


def test_variables_that_only_sound_secret_pass(caller):
    flags = ["-eTOKEN=true", "-eMAX_TOKENS=4096", "-eKEY_FILE=/a/b", "-eEMPTY=", "-eLANG"]
    assert len(accepted(caller, *flags)["grants"]) == len(flags)


@pytest.mark.parametrize("flags, reason", [
    *[(f"--mount=a:{place}", "would hide") for place in
      ["/", "/usr", "/etc/", "/workspace", ".", "/tmp", "/home", "/home/job", "/x/../proc"]],
    ("--mount=a:/dev/x", "nothing can be mounted"),
    ("--mount=a:/x:rw", "no host path is ever writable"),
    ("--mount=a:/x --mount=b:/x", "at /x already"),
    ("--in=a/f --in=b/f", "at /workspace/f already"),
    ("--in=a:../x", "outside"),
    ("--in=absent", "No such file"),
    ("--allow-output=bomb", "never be allowed"),
    ("--allow-output=exec", "did you mean executable?"),
    ("--memory=much", '--memory: "much" is not a size'),
    ("--keep=../x", "can match nothing"),
    ("--env=ABSENT", "not set here"),
    *[(f"--allow-host={host}", "a * stands only") for host in ["*", "*x.test", "a.*.test"]],
    ("--allow-host=*.test", "too broad"),
    ("--allow-host=https://me:pw@a.test:8443/v1", "not a URL: write a.test:8443"),
    ("--allow-host=a.test:0", "is no host"),
    ("--allow-host=0x7f.1:81", "--allow-private 127.0.0.1:81"),
    ("--allow-host=LOCALHOST.", "--allow-private localhost:443"),
    ("--allow-private=a.test", "give its port"),
    ("--allow-private=*.a.test:80", "with no *"),
    ("--allow-registry=nmp", "did you mean npm?"),
    ("--secret=A", "write NAME@HOST"),
    ("--secret=A@a.test,cookie=x", "write ,header=NAME or ,query=NAME"),
    ("--secret=A@a.test,header=", "name alone"),
    ("--secret=A@a.test,query=a,header=B", "name alone"),
    ("--secret=A@a.test,header=Host", "cannot carry a secret"),
    ("--secret=A@*.a.test", "one host"),
    ("--secret=A@localhost", "--allow-private localhost:443"),
    ("--secret=LANG@a.test --env=LANG", "plain variable"),
    ("--ca=absent", "No such file"),
    ("--profile=defualt", "did you mean default?"),
])
def test_a_bad_flag_gets_one_clear_line(caller, flags, reason):
    caller.write("a/f")
    caller.write("b/f")
    assert reason in refusal(caller, *flags.split())


def test_no_grant_opens_a_link_local_address(caller):
    for host in ["169.254.7.7", "[fe80::7]", "[::ffff:169.254.7.7]"]:
        result = caller("profile", "check", f"--allow-private={host}:80")
        assert result.returncode == 2 and "no grant opens" in result.stderr
    accepted(caller, "--allow-private=10.7.7.7:80")


@pytest.mark.parametrize("host", ["*.co.uk", "*.CO.UK.:8443", "*.kawasaki.jp", "*.any.ck",
                                  "*.xn--55qx5d.cn"])
def test_a_wildcard_over_a_registrys_suffix_is_refused(caller, host):
    assert "is a public suffix" in refusal(caller, f"--allow-host={host}")
    caller.write("p.yaml", f"version: 1\nnetwork: [{{host: '{host}', why: x}}]")
    assert "is a public suffix" in refusal(caller, "--profile=p.yaml")


@pytest.mark.parametrize("host, open_to_all", [
    ("*.github.io", True), ("*.amazonaws.com", True), ("*.me.github.io", False),
    ("me.github.io", False), ("*.example.co.uk", False), ("*.city.kawasaki.jp", False),
])
def test_a_wildcard_where_anyone_can_get_a_name_is_said_aloud(caller, host, open_to_all):
    result = caller("run", f"--allow-host={host}", "true")
    notes = accepted(caller, f"--allow-host={host}")["notes"]
    assert result.returncode == 0 and len(said(result)) == len(notes) == open_to_all
    assert all("anyone can get a name" in line for line in said(result) + notes)


def test_a_secret_grants_its_host_unless_that_is_granted(caller):
    def hosts(*flags):
        return [(grant["what"], grant["why"]) for grant in accepted(caller, *flags)["grants"]
                if grant["kind"] == "network"]
    assert hosts("--secret=A@b.a.test") == [("b.a.test:443", "the secret A is used there")]
    assert hosts("--secret=A@b.a.test", "--allow-host=*.a.test") == [("*.a.test", "command line")]


def test_a_secret_has_one_source_that_the_job_cannot_read(caller):
    caller.write("keys/a", "x")
    caller.write("p.yaml", "version: 1\nsecrets: [{name: A, host: a.test, file: keys/a, why: x}]")
    accepted(caller, "p.yaml", "--in=.", "--exclude=keys")
    for flag in ["--in=.", "--in=keys/a", "--mount=keys"]:
        assert "the job could read" in refusal(caller, "--profile=p.yaml", flag)
    assert "two sources" in refusal(caller, "--profile=p.yaml", "--secret=A@b.test")
    accepted(caller, "--secret=A@a.test", "--secret=A@b.test")


def test_a_name_may_have_a_colon(caller):
    caller.write("run-12:30.log")
    assert len(accepted(caller, "--in=run-12:30.log", "--in=run-12:30.log:b")["grants"]) == 2


def policy(caller, text):
    return {"CORDON_POLICY": str(caller.write("policy.yaml", f"version: 1\n{text}"))}


@pytest.mark.parametrize("text, within, beyond", [
    ("limits: {memory: 1G}", "--memory=1G", "--memory=1025M"),
    ("outputs: {max_depth: 2}", "--max-depth=2", "--max-depth=3"),
    ("inputs: {within: [FOLDER/a]}", "--in=a/f", "--in=a/link"),
    ("mounts: {within: []}", "--in=a", "--mount=a"),
    ("env: {allow: [LC_*]}", "--env=LC_ALL=C", "--env=LANG"),
    ("outputs: {allow: [symlink]}", "--allow-output=symlink", "--allow-output=secret:a"),
    ("network: {hosts: ['*.a.test']}", "--allow-host=*.b.a.test", "--allow-host=ba.test"),
    ("network: {hosts: ['a.test:443']}", "--allow-host=a.test:443", "--allow-host=a.test"),
    ("network: {hosts: [a.test]}", "--allow-private=a.test:80", "--allow-private=b.test:80"),
    ("network: {hosts: [a.test]}", "--secret=A@a.test", "--secret=A@b.test"),
    ("network: {private: []}", "--allow-host=a.test", "--allow-private=a.test:80"),
    ("network: {registries: [pip]}", "--allow-registry=pip", "--allow-registry=npm"),
    ("secrets: {allow: [CI_*]}", "--secret=CI_A@a.test", "--secret=A@a.test"),
    ("include_credentials: false", "--in=a", "--include-credential=.env"),
])
def test_the_host_policy_is_a_ceiling(caller, text, within, beyond):
    caller.write("a/f")
    (caller.folder / "a/link").symlink_to(caller.write("ab/f"))
    env = policy(caller, text.replace("FOLDER", str(caller.folder)))
    accepted(caller, beyond)
    accepted(caller, within, env=env)
    assert "host policy" in refusal(caller, beyond, env=env)


def test_minting_needs_the_callers_consent_and_the_policys(caller):
    caller.write("p.yaml", "version: 1\nsecrets: [{name: A, host: a.test, why: x,"
                           " mint: [echo, a b], revoke: ['true']}]")
    line = refusal(caller, "--profile=p.yaml")
    assert "--allow-mint" in line and "`echo 'a b'`" in line
    accepted(caller, "p.yaml", "--allow-mint")
    env = policy(caller, "secrets: {mint: false}")
    assert "host policy" in refusal(caller, "--profile=p.yaml", "--allow-mint", env=env)


def test_a_policy_lowers_defaults_and_refuses_a_profiles_limit(caller):
    env = policy(caller, "limits: {disk: 100M, timeout: 1h}")
    plan = accepted(caller, env=env)
    limits = [plan["limits"][key] for key in ["disk", "memory", "file_size", "timeout"]]
    assert limits == ["100M", "2148M", "100M", "5m"]
    caller.write("p.yaml", "version: 1\nlimits: {disk: 1G}")
    assert "ceiling of 100M" in refusal(caller, "--profile=p.yaml", env=env)


def test_a_policy_can_force_strict_and_is_in_the_digest(caller):
    assert "strict" not in caller("profile", "check").stdout
    assert "strict" in caller("profile", "check", env=policy(caller, "strict: true")).stdout
    harmless = policy(caller, "strict: false")
    assert accepted(caller, env=harmless)["plan_digest"] != accepted(caller)["plan_digest"]


def test_a_policy_that_cannot_be_read_refuses(cordon):
    for env in [policy(cordon, "limts: {}"), {"CORDON_POLICY": str(cordon.folder / "absent")}]:
        assert "no job runs until the host policy" in refusal(cordon, env=env)
        assert cordon("profile", "check", env=env).returncode == 2


def test_a_profile_puts_each_grant_where_it_says(cordon):
    for name in ["src/main", "outer/inner/hidden", "inner/shown", "tools-1.2/tool"]:
        cordon.write(name, name + "\n")
    (cordon.folder / "tools").symlink_to("tools-1.2")
    cordon.write("p.json", json.dumps({
        "version": 1, "workdir": "app", "inputs": [{"path": "src", "name": "app"}],
        "mounts": [{"path": "inner", "dest": "data/inner"}, {"path": "outer", "dest": "data"},
                   {"path": str(cordon.folder / "tools")}],
        "env": [{"name": "A", "value": 1}, {"name": "B"}]}))
    result = cordon.sh(f"cat main ../data/inner/* {cordon.folder}/tools/tool; echo $A $B $C",
                       "--profile=p.json", env={"B": "2", "C": "3"})
    assert result.stdout == "src/main\ninner/shown\ntools-1.2/tool\n1 2\n", result.stderr
    checked = cordon("profile", "check", "p.json", "--json", env={"B": "2"})
    assert cordon.record()["plan_digest"] == json.loads(checked.stdout)["plan_digest"]
