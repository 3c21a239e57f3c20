"""A package mirror on loopback that speaks TLS and demands a token. It would accept a publish."""
import base64
import hashlib
import http.server
import io
import json
import pathlib
import ssl
import subprocess
import tarfile
import threading
import urllib.parse
from typing import Any, NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    authorization: str | None


def make_certificate(folder: pathlib.Path) -> tuple[pathlib.Path, pathlib.Path]:
    certificate, key = folder / "mirror.pem", folder / "mirror.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-days", "1", "-subj", "/CN=mirror",
                    "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1",
                    "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


def pack(files: dict[str, bytes]) -> bytes:
    """A .tar.gz of these files."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def read_manifest(tarball: bytes) -> Any:
    with tarfile.open(fileobj=io.BytesIO(tarball)) as archive:
        member = next(each for each in archive if each.name.split("/")[1:] == ["package.json"])
        content = archive.extractfile(member)
        assert content
        return json.load(content)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Mirror"

    def answer(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, urllib.parse.unquote(self.path.split("?")[0]),
                          self.headers.get("Authorization"))
        status, body = self.server.respond(request)
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if body[:1] == b"<" else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Mirror(http.server.ThreadingHTTPServer):
    """Serves `files` to requests with this Authorization header, inside a `with` block."""
    request_queue_size = 128

    def __init__(self, folder: pathlib.Path, authorization: str | None, tls: bool = True) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.authorization = authorization
        self.files: dict[str, bytes] = {}
        self.requests: list[Request] = []
        self.site = f"localhost:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.site}"
        self.certificate, key = make_certificate(folder)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate, key)
            self.socket = context.wrap_socket(self.socket, server_side=True,
                                              do_handshake_on_connect=False)

    def __enter__(self) -> "Mirror":
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *problem: object) -> None:
        self.shutdown()
        self.server_close()

    def respond(self, request: Request) -> tuple[int, bytes]:
        self.requests.append(request)
        if request.authorization != self.authorization:
            return 401, b'{"error": "log in"}'
        if request.method not in ["GET", "HEAD"]:
            return 200, b"{}"
        if request.path.endswith("/-/echo"):
            return 200, json.dumps(request.authorization).encode()
        return (200, self.files[request.path]) if request.path in self.files else (404, b"{}")

    def add_npm_package(self, tarball: bytes, prefix: str = "") -> None:
        manifest = read_manifest(tarball)
        name, version = manifest["name"], manifest["version"]
        page, file = f"{prefix}/{name}", f"{prefix}/{name}/-/{name.split('/')[-1]}-{version}.tgz"
        digest = base64.b64encode(hashlib.sha512(tarball).digest()).decode()
        manifest["dist"] = {"tarball": self.url + file, "integrity": f"sha512-{digest}"}
        versions = json.loads(self.files.get(page, b"{}")).get("versions", {}) | {version: manifest}
        self.files[file] = tarball
        self.files[page] = json.dumps(
            {"name": name, "dist-tags": {"latest": version}, "versions": versions}).encode()
