"""How fast each kind of file is opened and read, beside a plain loop over the library that decodes it."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import tifffile

from benchmarks.inputs import FPS, LOOP_FRAMES, Inputs, remux
from vivotrack import open_video
from vivotrack.core.arrays import Array

JUMPS = 7


def readers(folder: Path) -> pd.DataFrame:
    """On ten seconds of a venule at 640x480."""
    inputs = Inputs(folder, "venule", is_large=False)
    source = inputs.video(LOOP_FRAMES)
    frames = np.stack([frame.pixels for frame in open_video(source).frames(grey=True)])
    copied = partial(remux, source, frames=LOOP_FRAMES)
    kinds = {
        "H.264 in MP4": ("h264.mp4", copied, _by_av),
        "H.264 in TS": ("h264.ts", copied, _by_av),
        "MJPEG in AVI": ("mjpeg.avi", partial(_encode, frames, "mjpeg", "yuvj420p"), _by_av),
        "Uncompressed AVI": ("raw.avi", partial(_encode, frames, "rawvideo", "bgr24"), _by_av),
        "FFV1 in MKV": ("ffv1.mkv", partial(_encode, frames, "ffv1", "gray"), _by_av),
        "ImageJ TIFF": ("plain.tif", partial(tifffile.imwrite, data=frames, imagej=True), _by_tifffile),
        "Deflated OME-TIFF": ("zlib.ome.tif", partial(tifffile.imwrite, data=frames, compression="zlib"), _by_tifffile),
        "A folder of PNG": ("png", partial(_write_images, frames), _by_opencv),
    }
    rows = {kind: _costs(inputs.made(name, make), plain) for kind, (name, make, plain) in kinds.items()}
    return pd.DataFrame(rows).T.rename_axis("File").round(2)


def _costs(path: Path, plain: Callable[[Path], Iterable[object]]) -> dict[str, float]:
    video = open_video(path)
    numbers = np.linspace(0, len(video) - 1, JUMPS).astype(int).tolist()
    return {
        "Open, ms": 1000 / _per_second(open_video(path) for _ in range(3)),
        "Jump, ms": 1000 / _per_second(video.frame(number, grey=True) for number in numbers),
        "Frames/s": max(_per_second(video.frames(grey=True)) for _ in range(3)),
        "The library alone": max(_per_second(plain(path)) for _ in range(3)),
    }


def _per_second(items: Iterable[object]) -> float:
    start = time.perf_counter()
    return sum(1 for _ in items) / (time.perf_counter() - start)


def _by_av(path: Path) -> Iterator[Array]:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        yield from (frame.to_ndarray(format="gray") for frame in container.decode(video=0))


def _by_tifffile(path: Path) -> Iterator[Array]:
    with tifffile.TiffFile(path) as tiff:
        yield from (page.asarray() for page in tiff.pages)


def _by_opencv(folder: Path) -> Iterator[object]:
    return (cv2.imread(file, cv2.IMREAD_UNCHANGED) for file in folder.iterdir())


def _encode(frames: Array, codec: str, pixel_format: str, path: Path) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, FPS)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:], pixel_format
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())


def _write_images(frames: Array, folder: Path) -> None:
    folder.mkdir()
    for number, pixels in enumerate(frames):
        cv2.imwrite(folder / f"{number}.png", pixels)
