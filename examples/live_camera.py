"""Follow tissue in a live picture, and write or show it with the points drawn on.

    python examples/live_camera.py 0 --show
    python examples/live_camera.py capture.mp4 -o seen.mp4 --calibration cameras.yaml

The source is a camera's number, or anything else that OpenCV opens, such as a stream's address or a pipe. With a
calibration it holds both eyes side by side, and each point is labelled with its distance. --show needs an OpenCV with
windows: pip install opencv-python, in place of opencv-python-headless.
"""

import argparse
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from vivotrack import InputError, StereoTracker, TissueTracker, write_video

POINTS_EACH_WAY = 6
SEEN, HIDDEN = (60, 255, 60), (255, 200, 0)
PLAYBACK_FPS = 25


def frames(source: str) -> Iterator[np.ndarray]:
    camera = cv2.VideoCapture(int(source) if source.isdecimal() else source)
    if not camera.isOpened():
        raise InputError(f"{source} cannot be opened: check that it is there, and that nothing else is using it")
    try:
        while (frame := camera.read()[1]) is not None:
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    finally:
        camera.release()


def overlaid(source: str, calibration: str | None) -> Iterator[np.ndarray]:
    tracker = StereoTracker(calibration) if calibration else TissueTracker()
    for number, frame in enumerate(frames(source)):
        eyes = np.hsplit(frame, 2) if calibration else [frame]
        if number == 0:
            shares = (np.indices((POINTS_EACH_WAY,) * 2).reshape(2, -1).T + 1) / (POINTS_EACH_WAY + 1)
            tracker.add(shares * eyes[0].shape[1::-1])
        state = tracker.step(*eyes, time_s=time.perf_counter())
        picture = eyes[0].copy()
        for index, place in enumerate(state.positions.round().astype(int).tolist()):
            colour = SEEN if state.visible[index] else HIDDEN
            cv2.circle(picture, place, 4, colour, cv2.FILLED if state.visible[index] else 1)
            if calibration and state.visible_right[index]:
                label = f" {state.positions_mm[index, 2]:.0f} mm"
                cv2.putText(picture, label, place, cv2.FONT_HERSHEY_SIMPLEX, 0.35, colour)
        yield picture


def shown(pictures: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Any key ends it."""
    for picture in pictures:
        cv2.imshow("vivotrack", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
        yield picture
        if cv2.waitKey(1) >= 0:
            return


def until_interrupted(pictures: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Ctrl-C ends the recording, which is kept."""
    with suppress(KeyboardInterrupt):
        yield from pictures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a camera's number, a stream, a pipe or a file")
    parser.add_argument("--calibration", metavar="FILE", help="of a stereo source")
    parser.add_argument("--frames", type=int, metavar="N", help="stop after so many")
    parser.add_argument("--show", action="store_true", help="in a window, until a key is pressed")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the overlay as MP4")
    options = parser.parse_args()
    if not (options.show or options.output):
        parser.error("give --show, -o FILE or both")
    if options.output and options.output.exists():
        parser.error(f"{options.output} already exists: choose another name")
    pictures = islice(overlaid(options.source, options.calibration), options.frames)
    pictures = shown(pictures) if options.show else pictures
    try:
        if options.output:
            write_video(options.output, until_interrupted(pictures), PLAYBACK_FPS)
        else:
            deque(until_interrupted(pictures), maxlen=0)
    except InputError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
