"""An entry for STIR (github.com/athaddius/STIRMetrics): where each tattooed point ends, in pixels and millimetres.

    python examples/stir_entry.py DATASET -o results

DATASET is laid out as STIR's is: LAB/calib.json, and for each clip LAB/left*/seq*/frames/*.mp4 with its twin under
right*, and segmentation/icgstartseg.png, whose blobs are the points. Give STIR's scorer the two files that this writes.
They name each clip by its path, so give DATASET as it stands in the scorer's config.json.
"""

import argparse
import json
import sys
from pathlib import Path

import cv2
import numpy as np

from vivotrack import InputError, StereoTracker, open_video


def start_points(clip: Path) -> list[tuple[int, int]]:
    """The middle of each blob's bounding box, as STIR takes it."""
    blobs = cv2.imread(str(clip / "segmentation/icgstartseg.png"), cv2.IMREAD_GRAYSCALE)
    if blobs is None:
        raise InputError("it has no segmentation/icgstartseg.png")
    boxes = map(cv2.boundingRect, cv2.findContours(blobs, cv2.RETR_TREE, cv2.CHAIN_APPROX_SIMPLE)[0])
    return [(x + width // 2, y + height // 2) for x, y, width, height in boxes]


def end_points(clip: Path) -> tuple[np.ndarray, np.ndarray]:
    """In the left eye and in space. The frames are streamed, with no look-ahead."""
    lab, twin = clip.parents[1], Path(clip.parent.name.replace("left", "right", 1), clip.name)
    files = [file for eye in (clip, lab / twin) for file in eye.glob("frames/*.mp4")]
    if len(files) != 2:
        raise InputError("it does not have one video for each eye")
    tracker = StereoTracker(lab / "calib.json")
    tracker.add(start_points(clip))
    for left, right in zip(*(open_video(file).frames() for file in files), strict=False):
        state = tracker.step(left.pixels, right.pixels, time_s=left.time_s)
    # The scorer takes no NaN. At the camera itself, a point with no depth counts as the miss that it is.
    return state.positions, np.nan_to_num(state.positions_mm)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="a new folder")
    options = parser.parse_args()
    if not (clips := sorted(options.dataset.glob("*/left*/seq*"))):
        parser.error(f"{options.dataset} holds no clips: give the folder that has LAB/left/seq00")
    if options.output.exists():
        parser.error(f"{options.output} already exists: choose another name")
    ends = {}
    for clip in clips:
        try:
            ends[str(clip)] = end_points(clip)
        except InputError as error:
            print(f"{clip} is left out: {error}", file=sys.stderr)
    options.output.mkdir(parents=True)
    for index, name in enumerate(("positions.json", "positions3d.json")):
        (options.output / name).write_text(json.dumps({clip: end[index].tolist() for clip, end in ends.items()}))
    parser.exit(len(ends) < len(clips))


if __name__ == "__main__":
    main()
