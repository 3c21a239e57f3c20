"""A mount shows the folder that was vetted, without its credential files."""
import os
import shlex

import pytest

from harness import said
from scene import fake_token, finish, only_line, running, with_own_mounts

KEY = "-----BEGIN {0} KEY-----\n{1}\n-----END {0} KEY-----\n".format(
    "PRIVATE", "MC4CAQAwBQYDK2VwBCIEIJ1hsZ3v7k4XQdKp0m9YwTnR5uGfLcB2aOeVxW8sDiNq")
CREDENTIALS = {
    ".env": "PASSWORD=hunter2hunter2\n",
    ".env.js": "PASSWORD=hunter2hunter2\n",
    "client_secret.py": f"token = {fake_token()}\n",
    "deep/er/.npmrc": f"//registry.example/:_authToken={fake_token()}\n",
    "deep/github": KEY,
    "tls/server.pem": KEY,
}
OTHERS = {
    ".env.example": "PASSWORD=hunter2hunter2\n",
    ".npmrc": "save-exact=true\n",
    "deep/main.py": f"KEY = '''{KEY}'''\n",
    "tls/cacert.pem": "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n",
}


def fill(cordon, top):
    for name, content in {**CREDENTIALS, **OTHERS}.items():
        cordon.write(f"{top}/{name}", content)


def listing(top):
    """Lists what can be read there, and tries each credential file by name too."""
    return (f"cd {top}; find . ! -type d -readable -printf '%P\\n' | LC_ALL=C sort;"
            f"cat {' '.join(CREDENTIALS)} 2>/dev/null")


def suggested(line):
    return shlex.split(line[line.index("--include-credential"):])


@pytest.mark.everywhere
def test_a_mount_leaves_out_what_an_input_does(cordon):
    fill(cordon, "lib")
    os.utime(cordon.folder / "lib/deep", (1000, 1000))
    result = cordon.sh(f"{listing('/workspace')}; {listing('/opt/lib')}; stat -c %Y deep;"
                       "touch .env deep/new 2>/dev/null && echo wrote",
                       "--in", "lib", "--mount", "lib:/opt/lib")
    assert result.stdout.split() == [*OTHERS, *OTHERS, "1000"]
    assert cordon.record()["left_out"] == [*(f"/opt/lib/{name}" for name in CREDENTIALS),
                                           *CREDENTIALS]
    assert said(result)[0] == (
        "cordon: left out /opt/lib/.env, /opt/lib/.env.js, /opt/lib/client_secret.py and 3 more "
        "(credential files); include one with --include-credential mount:/opt/lib/.env")


@pytest.mark.parametrize("top", ["/opt/lib", "/opt/[l]ib *", "/workspace/lib"])
def test_a_suggested_flag_includes_one_file_of_all_mounts_and_inputs(cordon, top):
    mirror = f"project{top}/.env"
    for name in "lib/.env", "lib/prod/.env", "other/.env", "project/.env", mirror:
        cordon.write(name, f"NAME={name}\n")
    grants = ["--in", "project", "--mount", f"lib:{top}", "--mount", "other:/zz/opt/lib"]
    script = f"find /workspace {shlex.quote(top)} /zz -name .env -exec cat {{}} + | sort -u"
    result = cordon.sh(script, *grants)
    assert result.stdout == ""
    for line, name in zip(said(result), ["lib/.env", "project/.env"], strict=True):
        assert cordon.sh(script, *grants, *suggested(line)).stdout == f"NAME={name}\n"
    an_inputs = "/workspace" + top.replace("[", "\\[") + "/.env"
    result = cordon.sh(script, *grants, "--include-credential", an_inputs)
    assert result.stdout == f"NAME={mirror}\n"
    assert len(cordon.sh(script, *grants, "--include-credential", ".env").stdout.splitlines()) == 5


@pytest.mark.everywhere
def test_a_hidden_file_stays_hidden_when_the_host_replaces_it(cordon):
    hidden = cordon.write("lib/.env", "OLD=1\n")
    with running(cordon, "echo ready; cat; cat /opt/lib/.env", "--mount", "lib:/opt/lib") as job:
        cordon.write("lib/saved", "NEW=1\n").replace(hidden)
        result = finish(job)
    assert result.stdout == "" and "No such file" in result.stderr


@pytest.mark.everywhere
def test_a_mount_that_no_overlay_can_cover_hides_the_same(cordon):
    fill(cordon, "lib")
    (cordon.folder / "lib/link").symlink_to(".npmrc")
    cordon.write("job", f"echo ready; read go; {listing('/opt/lib')}; cat link;"
                        "touch .env deep/new .npmrc 2>/dev/null; ls -d .env deep/new 2>/dev/null")
    setup = "mv lib/deep .; mkdir lib/deep; mount -t tmpfs tmpfs lib/deep; cp -r deep lib"
    script = (f'mkfifo go; "$0" run --isolation {cordon.isolation} --mount lib:/opt/lib --in job '
              "-- sh job < go | (exec 3> go; read ready; echo NEW=1 > saved; mv saved lib/.env;"
              "echo >&3; cat)")
    result = with_own_mounts(cordon, setup, script)
    assert result.stdout.split() == [*sorted([*OTHERS, "link"]), "save-exact=true"], result.stderr
    assert len(cordon.record()["left_out"]) == len(CREDENTIALS)
    if cordon.isolation != "vm":
        mounts = cordon.record()["runtime"]["mounts"]
        assert [m["served_by"] for m in mounts if m["path"] == "/opt/lib"] == ["scanned-bind"]


@pytest.mark.everywhere
def test_a_login_in_the_systems_own_settings_is_hidden(cordon):
    login = f"//registry.example/:_authToken={fake_token()}\n"
    cordon.write("etc/npmrc", login)
    cordon.write("etc/gitconfig", "[core]\n")
    read = f'"$0" run --isolation {cordon.isolation} %s -- sh -c "cat /usr/local/etc/*"'
    result = with_own_mounts(cordon, "mount --bind etc /usr/local/etc", read % "")
    assert result.stdout == "[core]\n"
    flag = "--include-credential mount:/usr/local/etc/npmrc"
    assert flag in result.stderr
    result = with_own_mounts(cordon, "mount --bind etc /usr/local/etc", read % flag)
    assert result.stdout == "[core]\n" + login


def test_a_mount_of_one_credential_file_is_refused_until_it_is_included(cordon):
    cordon.write("lib/.env", "A=1\n")
    cordon.write("lib/prod/.env", "B=1\n")
    grants = ["--mount", "lib:/opt/lib", "--mount", "lib/.env:/opt/lib/.env"]
    script = "cat /opt/lib/.env /opt/lib/prod/.env"
    result = cordon.sh(script, *grants)
    assert (result.returncode, result.stdout) == (125, "")
    assert "is a credential file" in only_line(result)
    assert cordon.sh(script, *grants, "--include-credential", "opt/lib/.env").stdout == "A=1\n"


@pytest.mark.parametrize("cordon", ["user"], indirect=True)
def test_a_folder_that_cannot_be_searched_is_hidden_whole(cordon):
    cordon.write("lib/shut/.env", "A=1\n").parent.chmod(0o111)
    result = cordon.sh("cat /opt/lib/shut/.env", "--mount", "lib:/opt/lib")
    assert result.stdout == "" and "cannot be searched" in only_line(result)
    assert cordon.sh("cat /opt/lib/shut/.env", "--mount", "lib:/opt/lib",
                     *suggested(only_line(result))).stdout == "A=1\n"


@pytest.mark.parametrize("source", ["disk", "disk/file"])
def test_a_mount_that_is_swapped_for_its_inodes_twin_on_another_device_is_refused(cordon, source):
    """The second job is planned, waits for the first one's turn, and meets another tmpfs."""
    setup = ("mkdir disk twin; for d in disk twin; do mount -t tmpfs tmpfs $d; echo $d > $d/file;"
             f"done; test $(stat -c %i {source}) = $(stat -c %i {source.replace('disk', 'twin')});"
             "mkfifo hold swap; (read go < swap; mount --bind twin disk) > hold &")
    script = ('"$0" run --concurrency 1 -- sh -c "echo ready; cat" < hold | (read ready;'
              f'"$0" run --concurrency 1 --mount {source}:/opt/it -- grep -r . /opt/it 2>&1 |'
              'while read line; do case $line in *"for a turn"*) echo > swap;; esac;'
              'echo "$line"; done)')
    result = with_own_mounts(cordon, setup, script)
    assert "was replaced while the job was starting" in result.stdout.splitlines()[-1], result


@pytest.mark.parametrize("grant", ["--mount=data:{}", "--cache=c:{}"])
def test_no_place_for_a_mount_is_made_behind_a_link_that_a_job_left(cordon, grant):
    outside = cordon.write("outside/canary").parent
    cordon.write("data/file")
    project = cordon.write("project/file").parent
    (project / "link").symlink_to(outside)
    result = cordon.sh(f"ls {project}/link/ {outside}", "--project=project",
                       grant.format(project / "link/new"))
    assert os.listdir(outside) == ["canary"] and "canary" not in result.stdout
