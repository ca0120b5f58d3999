"""Write movies as cameras and capture programs do, for the tests of reading them."""

import struct
from fractions import Fraction

import av
import numpy as np

_TOP_FIELD_FIRST = 2


def numbered_frames(count, height=48, width=64):
    """A textured picture with a bar whose place gives the frame's number, even after compression."""
    frames = np.tile(np.random.default_rng(0).integers(40, 90, (height, width), np.uint8), (count, 1, 1))
    for number, frame in enumerate(frames):
        frame[:, number % width] = 230
    return frames


def number_shown(pixels):
    return int(pixels.mean(axis=0).argmax())


def write_movie(path, frames, codec="ffv1", pixel_format="gray", *, rate=30, ticks=None, options=None, **marks):
    """`ticks` times the frames in units of 1/rate; `marks` are aspect, rotation, interlaced, tags and muxer."""
    with av.open(str(path), "w", options=marks.get("muxer")) as container:
        container.metadata.update(marks.get("tags", {}))
        stream = container.add_stream(codec, rate, options or {})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt, stream.codec_context.thread_count = pixel_format, 1
        if "aspect" in marks:
            stream.codec_context.sample_aspect_ratio = marks["aspect"]
        if "rotation" in marks:
            stream.set_display_rotation(marks["rotation"])
        if "interlaced" in marks:
            stream.codec_context.field_order = _TOP_FIELD_FIRST
        for number, pixels in enumerate(frames):
            layout = "rgb24" if pixels.ndim == 3 else pixel_format if pixels.dtype == np.uint16 else "gray"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), layout)
            frame.pts, frame.time_base = int(number if ticks is None else ticks[number]), 1 / Fraction(rate)
            for marked in _interlaced(frame, pixel_format) if "interlaced" in marks else [frame]:
                container.mux(stream.encode(marked))
        container.mux(stream.encode())
    return path


def _interlaced(frame, pixel_format):
    graph = av.filter.Graph()
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base)
    steps = [graph.add("format", pixel_format), graph.add("setfield", "tff"), graph.add("buffersink")]
    graph.link_nodes(source, *steps).configure()
    graph.push(frame)
    return [graph.pull()]


def write_palette_avi(path, frames, palette, rate=30, name=b""):
    """An uncompressed AVI of 8-bit indices and an RGB palette, stored bottom up, as ImageJ writes it."""

    def chunk(name, *parts):
        body = b"".join(parts)
        return name + struct.pack("<I", len(body)) + body

    count, height, width = frames.shape
    rows = np.pad(frames[:, ::-1], [(0, 0), (0, 0), (0, -width % 4)])
    colours = np.pad(np.asarray(palette, np.uint8)[:, ::-1], [(0, 0), (0, 1)]).tobytes()
    main = struct.pack("<14I", 10**6 // rate, 0, 0, 0, count, 0, 1, 0, width, height, 0, 0, 0, 0)
    timing = b"vidsDIB " + struct.pack("<12I", 0, 0, 0, 1, rate, 0, count, 0, 0, 0, 0, 0)
    bitmap = struct.pack("<IiiHH6I", 40, width, height, 1, 8, 0, 0, 0, 0, 256, 0)
    stream = chunk(b"LIST", b"strl", chunk(b"strh", timing), chunk(b"strf", bitmap, colours), chunk(b"strn", name))
    pictures = chunk(b"LIST", b"movi", *(chunk(b"00db", picture.tobytes()) for picture in rows))
    path.write_bytes(chunk(b"RIFF", b"AVI ", chunk(b"LIST", b"hdrl", chunk(b"avih", main), stream), pictures))
    return path


def claim_frame_count(avi, count):
    """Put a wrong count in both of an AVI's headers."""
    data = bytearray(avi.read_bytes())
    struct.pack_into("<I", data, data.index(b"avih") + 24, count)
    struct.pack_into("<I", data, data.index(b"strh") + 40, count)
    avi.write_bytes(data)
    return avi
