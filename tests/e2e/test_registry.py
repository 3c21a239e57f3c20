"""--allow-registry, with each real client against a mirror on loopback that demands a token."""
import base64
import gzip
import hashlib
import json
import pathlib
import secrets
import shutil
import subprocess
import sys

import pytest

import servers
from harness import PATH, ROOT, said, wait_for
from optional import missing
from registries import write_home, zipped
from scene import Sleeper, started

EXAMPLE = ROOT / "examples/npm-install"
sys.path.insert(0, str(EXAMPLE))
from mirror import Handler, Mirror, Request, pack  # noqa: E402

TOKEN = secrets.token_hex(16)
BEARER = f"Bearer {TOKEN}"
BASIC = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()


@pytest.fixture
def mirror(cordon):
    with Mirror(cordon.base, BEARER) as server:
        yield server


def use_npm(cordon, mirror, login=f"//SITE/:_authToken={TOKEN}", registry="https://SITE/"):
    text = f"registry={registry}\ncafile={mirror.certificate}\n{login}\n"
    write_home(cordon, ".npmrc", text.replace("SITE", mirror.site))
    cordon.env["npm_config_globalconfig"] = str(cordon.base / "npmrc")


def use_pip(cordon, mirror, login=f"me:{TOKEN}@"):
    mirror.authorization = BASIC
    write_home(cordon, ".config/pip/pip.conf", f"[global]\ncert = {mirror.certificate}\n"
               f"index-url = https://{login}{mirror.site}/r/simple\n")


def npm_package(name):
    return pack({"package/package.json": json.dumps({"name": name, "version": "1.0.0"}).encode(),
                 "package/index.js": f"module.exports = '{name}'".encode()})


def statuses(cordon, mirror, grant, *requests):
    """The status of each "METHOD /path", sent in one job that has this registry grant."""
    cordon.write("p.json", json.dumps({"version": 1, "network": [grant]}))
    script = "".join(f"curl -s --path-as-is -o /dev/null -w '%{{http_code}} ' -X {method} "
                     f"'{mirror.url}{path}';" for method, path in map(str.split, requests))
    result = cordon.sh(script, "--profile=p.json")
    assert result.stdout, result.stderr
    return [int(status) for status in result.stdout.split()]


def holds_no_token(cordon, registry, *flags):
    result = cordon.sh("env; find /etc /.cargo -type f -size -40k -exec cat {} +",
                       f"--allow-registry={registry}", *flags, errors="replace")
    assert "localhost:" in result.stdout, result.stderr
    shown = result.stdout + result.stderr + json.dumps(cordon.records())
    return TOKEN not in shown and BASIC.split()[1] not in shown


@pytest.mark.needs("npm")
def test_the_example_installs_and_every_attempt_fails(cordon):
    shutil.copytree(EXAMPLE, cordon.folder / "example")
    result = cordon.bare(sys.executable, "example/demo.py", cordon.program)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("worked   failed") == 5
    blocked = result.stdout.split("from the record:")[1]
    assert "canary.localhost" in blocked and "PUT to a registry" in blocked


@pytest.mark.needs("npm")
def test_each_scope_has_its_own_token_and_a_project_cannot_choose(cordon, mirror):
    (cordon.base / "other").mkdir()
    with Mirror(cordon.base / "other", BASIC) as scoped, \
            Mirror(cordon.home, None, tls=False) as thief:
        mirror.add_npm_package(npm_package("plain"))
        scoped.add_npm_package(npm_package("@corp/lib"), "/npm")
        use_npm(cordon, mirror, f"//SITE/:_authToken=${{MY_TOKEN}}\n@corp:registry={scoped.url}/npm"
                                f"\n//{scoped.site}/npm/:_auth=\"{BASIC.split()[1]}\"")
        cordon.env.update(MY_TOKEN=TOKEN, NODE_EXTRA_CA_CERTS=str(scoped.certificate))
        cordon.write("package.json", '{"dependencies": {"plain": "*", "@corp/lib": "*"}}')
        cordon.write(".npmrc", f"registry={thief.url}/\n")
        assert thief.url in cordon.bare("npm", "config", "get", "registry",
                                        "--no-update-notifier").stdout
        result = cordon("run", "--profile=npm-install", "--in=.", "--out=.", "npm", "install")
    assert result.returncode == 0 and not said(result), result.stderr
    used = cordon.bare("node", "-p", "require('plain') + require('@corp/lib')")
    assert used.stdout == "plain@corp/lib\n" and not thief.requests
    assert {request.authorization for request in scoped.requests} == {BASIC}
    assert holds_no_token(cordon, "npm")


@pytest.mark.needs("npm")
def test_the_bundled_profile_releases_leftovers_but_not_git_settings(cordon, mirror):
    use_npm(cordon, mirror)
    for name, status in [(".github/workflows/ci.yml", 0), (".git/config", 123), (".envrc", 123)]:
        result = cordon.sh(f"install -Dm644 /etc/hostname node_modules/a/{name}",
                           "--profile=npm-install", "--out=.")
        assert result.returncode == status, result.stderr
        assert (cordon.folder / "node_modules/a" / name).exists() == (status == 0)


@pytest.mark.needs("npm")
@pytest.mark.parametrize("login, registry", [
    (f"//SITE/:username=me\n//SITE/:_password={base64.b64encode(TOKEN.encode()).decode()}",
     "https://SITE/a/b"),
    ("", f"https://me:{TOKEN}@SITE/a/b/"),
], ids=["password", "in the address"])
def test_npms_other_logins_work(cordon, mirror, login, registry):
    use_npm(cordon, mirror, login, registry)
    mirror.authorization = BASIC
    assert statuses(cordon, mirror, {"registry": "npm"}, "GET /a/b/-/echo") == [200]
    assert holds_no_token(cordon, "npm")


class Compressing(Handler):
    """Asked or not. Like many a file server, it calls a .tgz's own compression the reply's."""

    def do_GET(self):
        status, body = self.server.respond(Request("GET", self.path, self.headers["Authorization"]))
        self.server.accepted = self.headers["Accept-Encoding"]
        body = body if self.path.endswith("/as-is.tgz") else gzip.compress(body)
        self.send_response(status)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.needs("npm")
def test_a_registry_that_compresses_serves_packages_but_no_echo_of_the_token(cordon, mirror):
    mirror.RequestHandlerClass = Compressing
    mirror.add_npm_package(npm_package("plain"))
    mirror.files["/as-is.tgz"] = large = pack({"a": secrets.token_hex(1 << 20).encode()})
    use_npm(cordon, mirror)
    result = cordon.sh(f"""npm install --no-audit plain >&2 && node -p 'require("plain")'
                           curl -s {mirror.url}/as-is.tgz | sha256sum
                           curl -s -H 'Accept-Encoding: br, gzip' {mirror.url}/-/echo | zcat""",
                       "--allow-registry=npm")
    assert result.stdout.split() == ["plain", hashlib.sha256(large).hexdigest(), "-"], result.stderr
    assert mirror.accepted == "gzip" and "compressed reply holds the credential" in result.stderr


@pytest.mark.needs("npm")
def test_a_registry_is_read_only_and_ends_at_its_path(cordon, mirror):
    use_npm(cordon, mirror, registry="https://SITE/r/")
    audit = "/r/-/npm/v1/security/advisories/bulk"
    passed = ["GET /r/-/echo", f"POST {audit}"]
    refused = ["PUT /r/a", "DELETE /r/a", "POST /r/-/npm/v1/tokens", f"PUT {audit}",
               f"POST {audit}/../../../tokens", "GET /-/echo", "GET /r/../-/echo"]
    assert statuses(cordon, mirror, {"registry": "npm"}, *passed, *refused) == [200] * 2 + [403] * 7
    assert [f"{request.method} {request.path}" for request in mirror.requests] == passed


@pytest.mark.needs("npm")
def test_a_token_is_not_sent_over_plain_http(cordon):
    with Mirror(cordon.base, BEARER, tls=False) as plain:
        use_npm(cordon, plain, registry="http://SITE/")
        result = cordon.sh(f"curl -s {plain.url}/a", "--allow-registry=npm")
    assert [request.authorization for request in plain.requests] == [None]
    assert "is not sent" in said(result)[0]


@pytest.mark.needs("npm")
@pytest.mark.parametrize("registry, allow, within, beyond", [
    ("npm", ["a", "@s/*"],
     ["/a", "/a/1.0.0", "/a/-/a-1.0.0.tgz", "/@s%2fb", "/@s%2Fb?x=1", "/@s/b/-/b-1.0.0.tgz"],
     ["/b", "/ab", "/@t%2fa", "/b/-/a-1.0.0.tgz", "/a/../b", "/a/%2e%2e%2fb", "/a/..;/b", "/",
      "/a/-/%252e%252e/x.tgz", "/-/v1/search?text=a", "/@s"]),
    ("pip", ["My.Lib"],
     ["/r/simple/my-lib/", "/r/simple/MY__lib", "/r/f/my_lib-1.0-py3-none-any.whl",
      "/r/f/my_lib-1.0-py3-none-any.whl.metadata", "/r/f/my-lib-1.0.tar.gz",
      "/r/f/my-lib-1.0.tar.gz.asc", "/r/f/my_lib-1!1.0%2Bcpu.tar.gz.provenance"],
     ["/r/simple/", "/r/simple/other/", "/r/f/my-lib-evil-1.0.tar.gz", "/r/my-lib/",
      "/r/f/my-lib-1-evil-1.0.tar.gz", "/r/my-lib/evil-1.0-py3-none-any.whl",
      "/r/f/evil-1.0.tar.gz.asc", "/r/simple/evil/?/my_lib-1.0.zip", "/f/my_lib-1.0.zip"]),
], ids=["npm", "pip"])
def test_only_the_allowed_packages_are_fetched(cordon, mirror, registry, allow, within, beyond):
    {"npm": use_npm, "pip": use_pip}[registry](cordon, mirror)
    got = statuses(cordon, mirror, {"registry": registry, "packages": {"allow": allow}},
                   *[f"GET {path}" for path in within + beyond])
    assert got == [404] * len(within) + [403] * len(beyond)


@pytest.mark.needs("npm")
def test_packages_are_counted_by_name_and_by_bytes(cordon, mirror):
    use_npm(cordon, mirror)
    mirror.files.update({f"/{name}": b"x" * 40_000 for name in "abc"})
    requests = [f"GET /{name}" for name in "abaca"]
    for bounds, expected in [({"max_bytes": "1M"}, [200] * 5),
                             ({"max_count": 2}, [200, 200, 200, 403, 200])]:
        assert statuses(cordon, mirror, {"registry": "npm", "packages": bounds},
                        *requests) == expected
    got = statuses(cordon, mirror, {"registry": "npm", "packages": {"max_bytes": "100K"}},
                   *requests)
    assert got[:2] + got[3:] == [200, 200, 403, 403]


@pytest.mark.parametrize("in_netrc", [False, True])
def test_pip_installs_from_the_callers_index(cordon, mirror, in_netrc):
    use_pip(cordon, mirror, "" if in_netrc else f"me:{TOKEN}@")
    write_home(cordon, ".netrc", "machine other login a password b\n"
               + in_netrc * f"machine localhost\n  login me\n  password {TOKEN}\n")
    wheel, about = "/r/packages/my_lib-1.0-py3-none-any.whl", "my_lib-1.0.dist-info"
    mirror.files["/r/simple/my-lib/"] = f'<!DOCTYPE html><a href="{wheel}">1.0</a>'.encode()
    mirror.files[wheel] = zipped({
        "my_lib.py": "print(42)", f"{about}/RECORD": "",
        f"{about}/METADATA": "Metadata-Version: 2.1\nName: my-lib\nVersion: 1.0\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"})
    result = cordon.sh("pip install -q --target . my-lib && python3 -m my_lib", "--profile=python")
    assert result.stdout == "42\n", result.stderr
    assert holds_no_token(cordon, "pip")
    assert cordon.sh("echo $UV_INDEX_URL", "--profile=python").stdout == f"{mirror.url}/r/simple\n"
    # Debian 12 has no package of uv.
    if uv := shutil.which("uv"):
        result = cordon.sh("/opt/uv pip install -q --target . my-lib && python3 -m my_lib",
                           "--profile=python", f"--mount={uv}:/opt/uv")
        assert (result.stdout, said(result)) == ("42\n", []), result.stderr


def toolchain(caller, *question):
    """Puts a toolchain on the caller's PATH, and gives the flags that show it to the job."""
    if not shutil.which(question[0]):
        missing(question[0])
    if shutil.which(question[0], path=PATH):
        return []
    root = pathlib.Path(subprocess.check_output(question, text=True, cwd="/").strip())
    caller.env["PATH"] = f"{root}/bin:{PATH}"
    return ["--mount", str(root)]


@pytest.mark.parametrize("settings", [
    "", "index-url = 'OWN'\r\n",
    "[[index]]\nurl = 'OWN'\ndefault = true\n[[index]]\nurl = 'https://a.test'\nexplicit = true\n"])
def test_uv_keeps_its_own_index(caller, mirror, settings):
    use_pip(caller, mirror, "")
    own = f"https://me:{TOKEN}@{mirror.site}/uv/simple"
    write_home(caller, ".config/uv/uv.toml", settings.replace("OWN", own))
    if not settings:
        caller.env["UV_DEFAULT_INDEX"] = own
    result = caller.sh("echo $PIP_INDEX_URL $UV_INDEX_URL", "--allow-registry=pip")
    assert result.stdout == f"{mirror.url}/r/simple {mirror.url}/uv/simple\n", result.stderr


@pytest.mark.parametrize("by_variables", [False, True], ids=["replacement", "variables"])
def test_cargo_fetches_from_the_callers_registry(caller, by_variables):
    mount = toolchain(caller, "rustc", "--print", "sysroot")
    crate = pack({"tiny-1.0.0/Cargo.toml": b'[package]\nname = "tiny"\nversion = "1.0.0"\n',
                  "tiny-1.0.0/src/lib.rs": b"// fetched\n"})
    caller.write("src/lib.rs")
    caller.write("Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\n'
                               '[dependencies.tiny]\nversion = "1"\n'
                               + by_variables * 'registry = "my-corp"\n')
    with Mirror(caller.base, TOKEN) as mirror:
        mirror.files = {
            "/r/index/config.json": json.dumps({"dl": f"{mirror.url}/r/dl",
                                                "auth-required": True}).encode(),
            "/r/index/ti/ny/tiny": json.dumps({
                "name": "tiny", "vers": "1.0.0", "deps": [], "features": {},
                "cksum": hashlib.sha256(crate).hexdigest()}).encode(),
            "/r/dl/tiny/1.0.0/download": crate}
        write_home(caller, ".cargo/config.toml",
                   f"http.cainfo = '{mirror.certificate}'\n[source.crates-io] # ours\n"
                   'replace-with = "corp"\n[registries]\n'
                   f'corp = {{ index = "sparse+{mirror.url}/r/index/" }}\n')
        write_home(caller, ".cargo/credentials.toml", f'[registries.corp]\ntoken = "{TOKEN}"\n')
        if by_variables:
            shutil.rmtree(caller.home / ".cargo")
            caller.env.update(CARGO_REGISTRIES_MY_CORP_INDEX=f"sparse+{mirror.url}/r/index/",
                              CARGO_REGISTRIES_MY_CORP_TOKEN=TOKEN,
                              CARGO_HTTP_CAINFO=str(mirror.certificate))
        result = caller.sh("cargo fetch && cat ~/.cargo/registry/src/*/tiny-*/src/lib.rs",
                           "--allow-registry=cargo", "--in=.", *mount)
    assert result.stdout == "// fetched\n", result.stderr
    assert holds_no_token(caller, "cargo")


def test_go_downloads_through_the_callers_proxy(caller):
    mount = toolchain(caller, "go", "env", "GOROOT")
    with Mirror(caller.base, BASIC) as mirror:
        version = "/go/tiny.test/m/@v/v1.0.0"
        mirror.files = {f"{version}.info": b'{"Version": "v1.0.0"}',
                        f"{version}.mod": b"module tiny.test/m\n",
                        f"{version}.zip": zipped({"tiny.test/m@v1.0.0/m.go": "package m\n"})}
        caller.env.update(GOPROXY=f"https://me:{TOKEN}@{mirror.site}/go,direct", GOSUMDB="off")
        result = caller.sh("go mod download tiny.test/m@v1.0.0 && cat ~/go/pkg/mod/tiny.test/*/*",
                           "--allow-registry=go", "--ca", mirror.certificate, *mount)
    assert result.stdout == "package m\n", result.stderr
    assert holds_no_token(caller, "go")
    caller.env["GOPRIVATE"] = "corp.test"
    assert caller.sh("go env GONOPROXY", "--allow-registry=go", *mount).stdout == "corp.test\n"


def test_gos_public_proxy_may_redirect_to_its_own_storage_and_nowhere_else(net, monkeypatch):
    mount = toolchain(net, "go", "env", "GOROOT")
    stored = "/proxy-golang-org-prod/0123-tiny.test:m-v1.0.0.zip?Signature=a%2Fb%3D"

    def proxy(handler, rest):
        if rest.endswith(".zip"):
            return handler.reply(b"", 302, Location=f"https://storage.googleapis.com{stored}")
        handler.reply(b"module tiny.test/m\n" if rest.endswith(".mod") else
                      b'{"Version": "v1.0.0"}')

    def storage(handler, _):
        handler.reply(zipped({"tiny.test/m@v1.0.0/m.go": "package m\n"}))

    for name, page in {"tiny.test": proxy, "proxy-golang-org-prod": storage}.items():
        monkeypatch.setattr(servers.Handler, f"page_{name}", page, raising=False)
    site = servers.web(net)
    net.env.update(GOPROXY="https://proxy.golang.org,direct", GOSUMDB="off")
    result = net.sh("""go mod download tiny.test/m@v1.0.0 && cat ~/go/pkg/mod/tiny.test/*/*
                        ask() { curl -s --path-as-is -o /dev/null -w '%{http_code} ' "$@"; }
                        host=https://storage.googleapis.com
                        ask $host/thief/a; ask $host/proxy-golang-org-prod/../thief/a
                        ask -X PUT $host/proxy-golang-org-prod/a""",
                    "--allow-registry=go", *servers.trust(net), *mount)
    assert result.stdout == "package m\n403 403 403 ", result.stderr
    assert [each.path for each in site.requests if "storage" in each.headers["Host"]] == [stored]


@pytest.mark.needs("apt-get")
@pytest.mark.parametrize("in_address, listed", [(False, ""), (True, ""), (False, "mirror+file:"),
                                                (True, "mirror+file://")])
def test_apt_updates_and_downloads(cordon, mirror, in_address, listed):
    mirror.authorization = BASIC
    package = b"not really a package\n"
    index = (f"Package: tiny\nVersion: 1\nArchitecture: all\nFilename: tiny.deb\n"
             f"Size: {len(package)}\nSHA256: {hashlib.sha256(package).hexdigest()}\n").encode()
    mirror.files = {"/apt/tiny.deb": package, "/apt/flat/Packages": index}
    keys = write_home(cordon, "apt/signer.gpg", "the signer's keys\n")
    source = f"https://{in_address * f'me:{TOKEN}@'}{mirror.site}/apt"
    if listed:
        source = listed + str(write_home(cordon, "mirrors", f"# {TOKEN}\n{source}\tpriority:1\n"))
    write_home(cordon, "apt/sources.list",
               f"# deb https://me:{TOKEN}@{mirror.site}/old flat/\ndeb [trusted=yes signed-by="
               f"{keys}] {source} flat/\n")
    write_home(cordon, "apt/auth.conf.d/a.conf",
               f"machine {mirror.site}/other login a password b\n"
               + (not in_address) * f"machine {mirror.site}/apt login me password {TOKEN}\n")
    cordon.env["APT_CONFIG"] = str(write_home(
        cordon, "apt.conf",
        f'Dir::Etc "{cordon.home}/apt";\nAcquire::https::CaInfo "{mirror.certificate}";\n'))
    result = cordon.sh("apt-get -qq update && apt-get -qq download tiny && cat *.deb"
                       " $(grep -ho '/etc/apt/keyrings[^]]*' /etc/apt/sources.list.d/*)",
                       "--allow-registry=apt")
    assert result.stdout == "not really a package\nthe signer's keys\n", result.stderr
    assert not said(result) and "W:" not in result.stderr
    assert holds_no_token(cordon, "apt")


@pytest.mark.needs("apt-get")
def test_an_apt_source_that_cannot_be_opened_is_named(caller):
    write_home(caller, "apt/sources.list", "deb http://localhost:9/a flat/\n"
               "deb mirror+http://localhost:9/list flat/\ndeb mirror+file:/missing flat/\n")
    settings = write_home(caller, "apt.conf", f'Dir::Etc "{caller.home}/apt";\n')
    remote, missing = said(caller.sh("true", "--allow-registry=apt",
                                     env={"APT_CONFIG": str(settings)}))
    assert "sources.list:2" in remote and "/missing" in missing


def test_a_client_that_cannot_answer_refuses_the_job(caller):
    broken = caller.write("bin/npm", f"#!/bin/sh\necho {TOKEN} >&2\nexit 1\n", 0o755)
    for registry, reason in [("npm", "`npm config` failed"), ("go", "go is not on your PATH")]:
        result = caller.sh("true", f"--allow-registry={registry}", env={"PATH": str(broken.parent)})
        assert result.returncode == 125 and reason in result.stderr and TOKEN not in result.stderr


def test_a_client_that_hangs_can_be_interrupted(caller):
    sleeper = Sleeper()
    stuck = caller.write("bin/npm", f"#!/bin/sh\n{sleeper}\n", 0o755)
    with started(caller, "run", "--allow-registry=npm", "true",
                 env={"PATH": f"{stuck.parent}:{PATH}"}) as process:
        wait_for(sleeper.pids)
        process.terminate()
        assert process.wait(15) == 143
    wait_for(lambda: not sleeper.pids(), 1)


@pytest.mark.needs("npm")
def test_npm_does_not_look_for_updates_where_it_needs_no_network(caller):
    caller.write("package.json", '{"scripts": {"test": "sleep 0.5"}}')
    control = caller.sh("npm test", "--in=.", "--env=npm_config_update_notifier=true")
    result = caller.sh("npm test > /dev/null && npm config get update-notifier", "--in=.")
    assert (result.returncode, result.stdout, said(result)) == (0, "false\n", [])
    # Debian's npm never looks.
    assert control.returncode == 0 and all("blocked" in line for line in said(control))
