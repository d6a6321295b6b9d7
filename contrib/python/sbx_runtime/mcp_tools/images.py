"""Decides whether a file can be sent to a model as an image.

A model's API refuses a turn that holds a broken, mislabelled or oversized image, and then every
later turn of that conversation.  So the type comes from the content, and the file's structure is
followed to its end.  The pixels are not decoded.
"""

import re
import struct
import zlib
from contextlib import suppress

MAX_IMAGE_BYTES = 3 << 20
MAX_IMAGE_SIDE = 8000  # pixels

Size = tuple[int, int]

_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)  # baseline, extended and progressive
_JPEG_SCAN, _JPEG_END = 0xDA, 0xD9
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_GIF_EXTENSION, _GIF_IMAGE, _GIF_END = b"!,;"


def _png_size(data: bytes) -> Size | None:
    at = 8
    kinds: list[bytes] = []
    while kinds[-1:] != [b"IEND"]:
        length, kind = struct.unpack_from(">I4s", data, at)
        end = at + 8 + length
        if struct.unpack_from(">I", data, end) != (zlib.crc32(data[at + 4 : end]),):
            return None
        kinds.append(kind)
        at = end + 4
    return struct.unpack_from(">II", data, 16) if kinds[0] == b"IHDR" and b"IDAT" in kinds else None


def _jpeg_size(data: bytes) -> Size | None:
    at, size, scanned = 2, None, False
    while marker := _JPEG_MARKER.search(data, at):
        at, kind = marker.end(), marker[0][1]
        if kind == _JPEG_END:
            return size if scanned else None
        if kind in _JPEG_FRAMES:
            size = struct.unpack_from(">HH", data, at + 3)
        scanned |= kind == _JPEG_SCAN
        at += struct.unpack_from(">H", data, at)[0]
    return None


def _gif_palette_bytes(flags: int) -> int:
    return 6 << (flags & 7) if flags & 0x80 else 0


def _gif_size(data: bytes) -> Size | None:
    at, has_image = 13 + _gif_palette_bytes(data[10]), False
    while data[at] in (_GIF_EXTENSION, _GIF_IMAGE):
        has_image |= data[at] == _GIF_IMAGE
        at += 2 if data[at] == _GIF_EXTENSION else 11 + _gif_palette_bytes(data[at + 9])
        while data[at]:
            at += 1 + data[at]
        at += 1
    return struct.unpack_from("<HH", data, 6) if has_image and data[at] == _GIF_END else None


_FORMATS = {
    b"\x89PNG\r\n\x1a\n": ("image/png", _png_size),
    b"\xff\xd8\xff": ("image/jpeg", _jpeg_size),
    b"GIF8": ("image/gif", _gif_size),
}


def image_type(data: bytes) -> str | None:
    """Returns the MIME type of a PNG, JPEG or GIF, and None for other data.

    Raises ValueError, with the reason, for an image that must not be sent.
    """
    for magic, (kind, read_size) in _FORMATS.items():
        if not data.startswith(magic):
            continue
        if len(data) > MAX_IMAGE_BYTES:
            raise ValueError(f"it is larger than {MAX_IMAGE_BYTES >> 20} MiB")
        size = None
        with suppress(struct.error, IndexError):
            size = read_size(data)
        if not size or not min(size):
            raise ValueError("it is damaged or incomplete")
        if max(size) > MAX_IMAGE_SIDE:
            raise ValueError(f"a side is longer than {MAX_IMAGE_SIDE} pixels")
        return kind
    return None
