"""make_image.py LAYOUT CONFIG LAYER...: writes an OCI layout with the tag "latest".

CONFIG is the JSON of the image's `config`.  Each LAYER is Python code that calls the methods of
Layer, such as `file("etc/motd", "hello"); zstd()`.
"""

import gzip
import hashlib
import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

MEDIA = "application/vnd.oci.image."


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Layer:
    def __init__(self):
        self.buffer = io.BytesIO()
        self.tar = tarfile.TarFile(fileobj=self.buffer, mode="w", format=tarfile.PAX_FORMAT)
        self.compression = "+gzip"
        self.change_tar = self.change_digest = lambda same: same

    def entry(self, name, kind, data=b"", xattrs=None, **fields):
        info = tarfile.TarInfo(name)
        info.type, info.size, info.mtime = kind, len(data), 1_000_000_000
        for key, value in (xattrs or {}).items():
            info.pax_headers[f"SCHILY.xattr.{key}"] = value.decode("utf-8", "surrogateescape")
        for key, value in fields.items():
            setattr(info, key, value)
        self.tar.addfile(info, io.BytesIO(data))

    def file(self, name, data="", **fields):
        self.entry(name, tarfile.REGTYPE, data.encode() if type(data) is str else data, **fields)

    def directory(self, name, mode=0o755, **fields):
        self.entry(name, tarfile.DIRTYPE, mode=mode, **fields)

    def symlink(self, name, target):
        self.entry(name, tarfile.SYMTYPE, linkname=target)

    def hardlink(self, name, target):
        self.entry(name, tarfile.LNKTYPE, linkname=target)

    def device(self, name, major, minor):
        self.entry(name, tarfile.BLKTYPE, devmajor=major, devminor=minor, mode=0o666)

    def tree(self, path):
        def undated(info):
            info.mtime = 1_000_000_000
            return info

        self.tar.add(path, ".", filter=undated)

    def header_only(self, name, size):
        """Adds a file that claims to have `size` bytes, and has none."""
        info = tarfile.TarInfo(name)
        info.size = size
        self.buffer.write(info.tobuf(tarfile.PAX_FORMAT))

    def zstd(self):
        self.compression = "+zstd"

    def plain(self):
        self.compression = ""

    def truncate(self, size):
        self.change_tar = lambda data: data[:size]

    def claim_digest(self, claimed):
        self.change_digest = lambda _: claimed

    def finish(self):
        """Returns the blob and the digest of the plain archive."""
        self.tar.close()
        data = blob = self.change_tar(self.buffer.getvalue())
        if self.compression == "+gzip":
            blob = gzip.compress(data, 1, mtime=0)
        if self.compression == "+zstd":
            blob = subprocess.run(
                ["zstd", "-1"], input=data, capture_output=True, check=True
            ).stdout
        return blob, self.change_digest(digest(data))


def main(layout, config, *programs):
    blobs = Path(layout, "blobs/sha256")
    blobs.mkdir(parents=True, exist_ok=True)

    def store(media_type, data):
        data = data if type(data) is bytes else json.dumps(data).encode()
        (blobs / digest(data).removeprefix("sha256:")).write_bytes(data)
        return {"mediaType": MEDIA + media_type, "digest": digest(data), "size": len(data)}

    layers, diff_ids = [], []
    for program in programs:
        layer = Layer()
        methods = {name: getattr(layer, name) for name in dir(Layer) if name[0] != "_"}
        exec(program, methods)  # noqa: S102
        blob, diff_id = layer.finish()
        layers.append(store("layer.v1.tar" + layer.compression, blob))
        diff_ids.append(diff_id)

    machine = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    image = {"os": "linux", "architecture": machine, "config": json.loads(config)}
    image["rootfs"] = {"type": "layers", "diff_ids": diff_ids}
    manifest = {"schemaVersion": 2, "config": store("config.v1+json", image), "layers": layers}
    entry = store("manifest.v1+json", manifest)
    entry["annotations"] = {"org.opencontainers.image.ref.name": "latest"}
    Path(layout, "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    Path(layout, "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')


if __name__ == "__main__":
    main(*sys.argv[1:])
