"""Packages for a mirror, and the settings that send a caller's clients to it."""
import hashlib
import io
import json
import pathlib
import shutil
import subprocess
import sys
import zipfile

from harness import PATH, ROOT
from optional import missing

sys.path.insert(0, str(ROOT / "examples/npm-install"))
from mirror import pack  # noqa: E402


def write_home(cordon, name, text):
    path = cordon.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    cordon.own(cordon.home)
    return path


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def serve_examples(user, mirror):
    """Stand-ins for the three packages that examples/projects uses."""
    mirror.add_npm_package(pack({"package/package.json": b'{"name": "ms", "version": "2.1.3"}',
                                 "package/index.js": b"module.exports = (n) => n / 60000 + 'm'"}))
    wheel, about = "/packages/humanize-4.0-py3-none-any.whl", "humanize-4.0.dist-info"
    mirror.files["/simple/humanize/"] = f'<!DOCTYPE html><a href="{wheel}">4.0</a>'.encode()
    mirror.files[wheel] = zipped({
        "humanize.py": "intcomma = '{:,}'.format", f"{about}/RECORD": "",
        f"{about}/METADATA": "Metadata-Version: 2.1\nName: humanize\nVersion: 4.0\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"})
    crate = pack({"itoa-1.0.0/Cargo.toml": b'[package]\nname = "itoa"\nversion = "1.0.0"\n',
                  "itoa-1.0.0/src/lib.rs": b"""pub struct Buffer(String);
                      impl Buffer {
                          pub fn new() -> Buffer { Buffer(String::new()) }
                          pub fn format(&mut self, n: u32) -> &str {
                              self.0 = n.to_string();
                              &self.0
                          }
                      }"""})
    mirror.files |= {
        "/index/config.json": json.dumps({"dl": f"{mirror.url}/dl"}).encode(),
        "/index/it/oa/itoa": json.dumps({"name": "itoa", "vers": "1.0.0", "deps": [],
                                         "features": {},
                                         "cksum": hashlib.sha256(crate).hexdigest()}).encode(),
        "/dl/itoa/1.0.0/download": crate}
    write_home(user, ".npmrc", f"registry={mirror.url}/\ncafile={mirror.certificate}")
    write_home(user, ".config/pip/pip.conf",
               f"[global]\ncert = {mirror.certificate}\nindex-url = {mirror.url}/simple\n")
    write_home(user, ".cargo/config.toml",
               f"http.cainfo = '{mirror.certificate}'\n[source.crates-io]\nreplace-with = 'ours'\n"
               f"[registries]\nours = {{ index = 'sparse+{mirror.url}/index/' }}\n")


def give_rust(user):
    """Puts the tester's own toolchain where the user can reach it, unless the system has one."""
    if not shutil.which("rustc"):
        missing("rustc")
    if shutil.which("rustc", path=PATH):
        return
    root = pathlib.Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip())
    (user.base / "rust").mkdir()
    subprocess.run(["cp", "-a", root / "bin", root / "lib", user.base / "rust"], check=True)
    user.env["PATH"] = f"{user.base}/rust/bin:{user.env['PATH']}"
