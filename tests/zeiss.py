"""Write a small CZI, which no library for this Python does."""

import struct

import numpy as np

_HEADER_BYTES = 32 + 512
_GREY_16, _BGR_24 = 1, 3


def _segment(name, body):
    return struct.pack("<16s2q", name, len(body), len(body)) + body


def write_czi(path, planes, xml, times_s):
    """`planes` are `(T, C, H, W)` of uint16, or `(T, C, H, W, 3)` of uint8 in RGB."""
    body, entries = b"", []

    def added(name, content):
        nonlocal body
        position, body = _HEADER_BYTES + len(body), body + _segment(name, content)
        return position

    for time, channel in np.ndindex(planes.shape[:2]):
        plane = planes[time, channel]
        axes = {b"X": (0, plane.shape[1]), b"Y": (0, len(plane)), b"C": (channel, 1), b"T": (time, 1)}
        kind, pixels = (_GREY_16, plane.tobytes()) if plane.ndim == 2 else (_BGR_24, plane[..., ::-1].tobytes())
        entry = struct.pack("<2siq14xi", b"DV", kind, _HEADER_BYTES + len(body), len(axes))
        entry += b"".join(struct.pack("<4s2ifi", axis, *span, 0, span[1]) for axis, span in axes.items())
        added(b"ZISRAWSUBBLOCK", (struct.pack("<8xq", len(pixels)) + entry).ljust(256, b"\0") + pixels)
        entries.append(entry)
    directory = added(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    metadata = added(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml.encode())
    stamps = struct.pack(f"<2i{len(times_s)}d", 8 + 8 * len(times_s), len(times_s), *times_s)
    entry = struct.pack("<2s10xq20x8s80s", b"A1", _HEADER_BYTES + len(body), b"CZTIMS", b"TimeStamps")
    added(b"ZISRAWATTACH", (struct.pack("<i12x", len(stamps)) + entry).ljust(256, b"\0") + stamps)
    attachments = added(b"ZISRAWATTDIR", struct.pack("<i252x", 1) + entry)
    header = struct.pack("<i48x2q4xq", 1, directory, metadata, attachments).ljust(512, b"\0")
    path.write_bytes(_segment(b"ZISRAWFILE", header) + body)
