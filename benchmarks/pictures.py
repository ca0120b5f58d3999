"""Remake the tutorials' pictures from the demo's drawn videos: `python -m benchmarks.pictures`."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.image import imsave

import vivotrack
from benchmarks.output import DOCS

PICTURES = DOCS / "images" / "tutorials"
# For each of the demo's results: a frame of its overlay, and a figure of its report.
SHOWN = {"cells": (30, "kymograph"), "cascade": (59, "states"), "tissue": (120, "spectrum")}


def run(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "vivotrack", *arguments], check=True)


def main() -> None:
    PICTURES.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch:
        demo = Path(scratch, "demo")
        run("demo", "-o", demo)
        for name, (frame, figure) in SHOWN.items():
            results, species = Path(scratch, name), ["--species", "human"] if name == "tissue" else []
            run("measure", demo / name, "--overlay", *species, "-o", results)
            pixels = vivotrack.open_video(results / "overlay.mp4").frame(frame).pixels
            imsave(PICTURES / f"{name}-overlay.png", pixels, metadata={"Software": "vivotrack"})
            shutil.copy(results / "figures" / f"{figure}.svg", PICTURES / f"{name}-{figure}.svg")


if __name__ == "__main__":
    main()
