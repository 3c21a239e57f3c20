"""The toolchains on the caller's PATH come with a project, and nothing that lies beside them."""
import json

import pytest

from harness import PATH, wait_for
from projects import granted, host, job
from registries import write_home
from scene import fake_token

HOME = {
    ".nvm/versions/node/v1/bin/node": "cat ${0%/*}/../lib/name",
    ".nvm/versions/node/v1/lib/name": "nvm's node",
    ".nvm/versions/node/v1/etc/npmrc": "fund=false",
    ".nvm/versions/node/v1/.npmrc": f"//x/:_authToken={fake_token()}",
    ".pyenv/shims/python": "exec ${0%/*}/../versions/3/bin/python",
    ".pyenv/versions/3/bin/python": "echo \"pyenv's python\"",
    ".cargo/bin/rustup": "cat $RUSTUP_HOME/name",
    ".cargo/credentials.toml": "token = 'canary'",
    ".rustup/name": "rustup's own",
    "conda/conda-meta/history": "",
    "conda/bin/conda": "cat ${0%/*}/../name",
    "conda/name": "conda's own",
    ".local/bin/uv": "cat $UV_PYTHON_INSTALL_DIR/name",
    ".local/bin/deploy": f"curl -H 'Authorization: {fake_token()}'",
    ".local/share/uv/python/name": "uv's python",
    ".local/share/uv/tools/lint/pyvenv.cfg": "",
    ".local/share/uv/tools/lint/bin/lint": "echo a tool",
    ".local/share/diary": "canary",
    "other-project/bin/run": "echo only its bin",
    "other-project/lib/private.rb": "canary",
}
ON_PATH = [".nvm/versions/node/v1/bin", ".pyenv/shims", ".cargo/bin", "conda/bin", ".local/bin",
           "other-project/bin", "missing", "."]


@pytest.fixture
def home(cordon):
    for name, content in HOME.items():
        is_program = "bin/" in name or "shims/" in name
        write_home(cordon, name, is_program * "#!/bin/sh\n" + content + "\n").chmod(0o755)
    host(cordon, "ln -s ../share/uv/tools/lint/bin/lint ~/.local/bin")
    cordon.env["PATH"] = ":".join([*(f"{cordon.home}/{name}" for name in ON_PATH), PATH])
    return cordon.home


@pytest.mark.everywhere
def test_toolchains_run_read_only_and_without_their_credentials(cordon, home):
    tools = "node; python; rustup; conda; uv; lint; run"
    result = cordon.sh(f"{tools}; ! touch {home}/conda/x && grep -rls 'canary\\|{fake_token()}' "
                       f"{home}; true", "--project=.")
    assert result.stdout.splitlines() == ["nvm's node", "pyenv's python", "rustup's own",
                                          "conda's own", "uv's python", "a tool", "only its bin"]
    assert "Read-only" in result.stderr or "denied" in result.stderr
    assert sorted(granted(cordon, "toolchain")) == sorted(f"{home}/{name}" for name in [
        ".nvm/versions/node/v1", ".pyenv", ".cargo/bin", ".rustup", "conda", ".local/bin",
        ".local/share/uv/python", ".local/share/uv/tools/lint", "other-project/bin"])


def test_a_projects_link_on_the_path_grants_nothing(cordon, home):
    host(cordon, f"ln -s {home}/other-project/lib bin")
    cordon.env["PATH"] = f"{cordon.folder}/bin:{cordon.folder}/new:{PATH}"
    assert job(cordon, "! cat bin/private.rb; mkdir new; cp /bin/echo new/say; say it") == "it\n"
    assert granted(cordon, "toolchain") == []


def test_the_host_policy_leaves_out_what_it_would_refuse(cordon, home):
    policy = {"version": 1, "mounts": {"within": [f"{home}/conda"]}, "outputs": {"allow": []}}
    cordon.env["CORDON_POLICY"] = str(cordon.write("../policy.json", json.dumps(policy)))
    assert cordon.sh("cp /bin/true tool", "--project=.").returncode == 123
    assert granted(cordon, "toolchain") == [f"{home}/conda"]


def test_a_credential_that_comes_after_the_first_search_is_hidden_too(caller):
    settings = write_home(caller, "conda/etc/.condarc", "channels: [ours]\n")
    write_home(caller, "conda/conda-meta/history", "")
    write_home(caller, "conda/bin/conda", "")
    caller.env["PATH"] = f"{caller.home}/conda/bin:{PATH}"
    look = f"cd {caller.home}/conda; find etc -type f"
    wait_for(lambda: job(caller, look) and list(caller.state.glob("screened/*")))
    assert job(caller, look) == "etc/.condarc\n"
    settings.write_text(f"token: {fake_token()}\n")
    assert job(caller, look) == ""


def test_a_credential_that_one_job_included_is_hidden_from_the_next(caller):
    write_home(caller, "conda/etc/.condarc", f"token: {fake_token()}\n")
    write_home(caller, "conda/conda-meta/history", "")
    write_home(caller, "conda/bin/conda", "")
    caller.env["PATH"] = f"{caller.home}/conda/bin:{PATH}"
    look = f"cd {caller.home}/conda; find etc -type f"
    wait_for(lambda: job(caller, look, "--include-credential=.condarc")
             and list(caller.state.glob("screened/*")))
    assert job(caller, look) == ""
