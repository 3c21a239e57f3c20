"""Small images for the tests, in each form that `image import` takes."""
import functools
import gzip
import hashlib
import io
import json
import pathlib
import platform
import re
import subprocess
import tarfile

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
OCI = "application/vnd.oci.image"
MODIFIED = 1_600_000_000


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def entry(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size, info.mtime = len(data), MODIFIED
    for key, value in fields.items():
        setattr(info, key, value)
    return info, data


def folder(name, **fields):
    return entry(name, type=tarfile.DIRTYPE, **fields)


def symlink(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=str(target))


def hard_link(name, target):
    return entry(name, type=tarfile.LNKTYPE, linkname=str(target))


def tar(*entries):
    """An entry may be just a name, for a file that holds its name."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for item in entries:
            info, data = entry(item, item.encode()) if isinstance(item, str) else item
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


@functools.cache
def shell():
    """The entries of a root that has this machine's /bin/sh and nothing else."""
    needed = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", "/bin/sh"], text=True))
    return [entry(path[1:], pathlib.Path(path).read_bytes(), mode=0o755)
            for path in ["/bin/sh", *needed]]


def config_of(layers, env=(), **fields):
    return json.dumps({
        "architecture": ARCHITECTURE, "os": "linux", "config": {"Env": list(env)},
        "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]}, **fields,
    }).encode()


class Layout:
    """An OCI layout in a folder."""

    def __init__(self, path):
        self.path, self.listed = path, []
        (path / "blobs/sha256").mkdir(parents=True)
        (path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def file_of(self, descriptor):
        return self.path / "blobs" / descriptor["digest"].replace(":", "/")

    def blob(self, kind, data):
        descriptor = {"mediaType": f"{OCI}.{kind}", "digest": digest(data), "size": len(data)}
        self.file_of(descriptor).write_bytes(data)
        return descriptor

    def document(self, kind, **fields):
        return self.blob(f"{kind}.v1+json", json.dumps(
            {"schemaVersion": 2, "mediaType": f"{OCI}.{kind}.v1+json", **fields}).encode())

    def manifest(self, layers, config=None, **settings):
        self.config = self.blob("config.v1+json", config or config_of(layers, **settings))
        self.layers = [self.blob("layer.v1.tar+gzip", gzip.compress(layer, 1, mtime=0))
                       for layer in layers]
        return self.document("manifest", config=self.config, layers=self.layers)

    def list(self, descriptor, tag="latest"):
        annotations = {"org.opencontainers.image.ref.name": tag}
        self.listed.append({**descriptor, "annotations": annotations})
        (self.path / "index.json").write_text(
            json.dumps({"schemaVersion": 2, "manifests": self.listed}))
        return descriptor

    def add(self, *layers, tag="latest", **settings):
        return self.list(self.manifest(layers, **settings), tag)

    def add_for_two_machines(self, ours, theirs):
        entries = [{**self.manifest([layer], architecture=architecture),
                    "platform": {"os": "linux", "architecture": architecture}}
                   for layer, architecture in [(theirs, "s390x"), (ours, ARCHITECTURE)]]
        return self.list(self.document("index", manifests=entries))


def docker_save(layers, config):
    """As Docker wrote it before version 25: a layer that comes again is a link to the first."""
    name, paths = digest(config)[7:] + ".json", [f"{n}/layer.tar" for n in range(len(layers))]
    files = [entry(path, layer) if layers.index(layer) == n else
             symlink(path, "../" + paths[layers.index(layer)])
             for n, (path, layer) in enumerate(zip(paths, layers))]
    listing = [{"Config": name, "RepoTags": ["saved:latest"], "Layers": paths}]
    return tar(*files, entry(name, config), entry("manifest.json", json.dumps(listing).encode()))


def stored(cordon, reference):
    """The root of an image in the caller's own store."""
    return cordon.state / "images" / reference.split("@sha256:")[1] / "root"


def files_of(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if
                  path.is_symlink() or not path.is_dir())


def imported(cordon, source, name="test", *flags, **options):
    """`source` is a path, or the bytes of an archive. Gives NAME@sha256:..."""
    path = cordon.write("archive", source) if isinstance(source, bytes) else source
    result = cordon("image", "import", path, name, *flags, **options)
    assert result.returncode == 0, result.stderr
    assert re.fullmatch(r"\S+@sha256:[0-9a-f]{64}\n", result.stdout)
    return result.stdout.strip()


def listed(cordon):
    report = json.loads(cordon("image", "list", "--json").stdout)
    return [image["image"] for image in report["images"]]
