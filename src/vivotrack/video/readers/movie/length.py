"""Tell a cut-off movie by its length in bytes, since FFmpeg often reaches the end of one without complaint.

A frame count cannot tell this, as whole files get it wrong too.
"""

import struct
from pathlib import Path
from typing import BinaryIO

import av

_HEAD_BYTES = 4096
_BLOCK_BYTES = {"mpegts": (188, 192, 204), "dv": (120_000, 144_000)}  # a whole file is a whole number of blocks
_LAST_BYTES = {"gif": b"\0;", "mjpeg": b"\xff\xd9", "jpeg_pipe": b"\xff\xd9"}
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
# What precedes the file's size in the header, how far from its start the size lies, and how that is packed.
_SIZE_FIELDS = {
    "asf": (bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365"), 40, "<Q"),
    "flv": (b"filesize\0", 9, ">d"),
}


def container_kind(stream: av.VideoStream) -> str:
    """The first of FFmpeg's names for the container, as "mov" for MP4."""
    return stream.container.format.name.split(",")[0]


def is_cut_off(path: Path, stream: av.VideoStream) -> bool:
    kind, length = container_kind(stream), path.stat().st_size
    if kind in _BLOCK_BYTES:
        return all(length % size for size in _BLOCK_BYTES[kind])
    with path.open("rb") as file:
        if kind == "avi":
            return _riff_end(file) > length
        if kind in _LAST_BYTES:
            file.seek(max(length - _HEAD_BYTES, 0))
            return not file.read().rstrip(b"\0").endswith(_LAST_BYTES[kind])
        head = file.read(_HEAD_BYTES)
    if kind == "matroska" and _MATROSKA_SEGMENT in head:
        return _segment_end(head) > length
    if kind in _SIZE_FIELDS:
        marker, offset, layout = _SIZE_FIELDS[kind]
        return marker in head and struct.unpack_from(layout, head, head.index(marker) + offset)[0] > length
    entries = stream.index_entries
    return len(entries) > 0 and entries[-1].pos + entries[-1].size > length


def _riff_end(file: BinaryIO) -> int:
    """An AVI over 1 GB is a chain of RIFF chunks. One that was never closed has all ones for its size."""
    end = 0
    while file.read(4) == b"RIFF" and (size := int.from_bytes(file.read(4), "little")) < 2**32 - 1:
        end = file.seek(end + 8 + size)
    return end


def _segment_end(head: bytes) -> int:
    start = head.index(_MATROSKA_SEGMENT) + len(_MATROSKA_SEGMENT)
    width = 9 - head[start].bit_length()  # EBML marks a number's width with its first set bit
    unknown = 2 ** (7 * width) - 1
    size = int.from_bytes(head[start : start + width]) & unknown
    return 0 if size == unknown else start + width + size
