"""vivotrack demo."""

from pathlib import Path
from typing import TYPE_CHECKING

from vivotrack.cli.options import Output, Overwrite
from vivotrack.cli.outcome import analyse_and_show
from vivotrack.cli.terminal import progress_bar

if TYPE_CHECKING:
    from collections.abc import Iterator

    from vivotrack.core.arrays import Array
    from vivotrack.core.progress import Progress
    from vivotrack.synthetic.scene import Scene

PIXEL_SIZE_UM = 0.5
ADHESION_S = 10
TIME_LAPSE = Path("time-lapse", "crawling.ome.tif")


def demo(output: Output = Path("vivotrack-demo"), overwrite: Overwrite = False) -> None:
    """Draw a venule, a time-lapse of crawling cells and a beating organ, and analyse them.

    Nothing is downloaded. The folder gets the videos, and the results cells/, cascade/ and tissue/.
    """
    from vivotrack.analysis import Run
    from vivotrack.analysis.folder import new_folder
    from vivotrack.synthetic import Organ, TimeLapse, Venule
    from vivotrack.video import write_video

    venule = Venule(frames=360, size=(360, 240), pixel_size_um=PIXEL_SIZE_UM, speed_um_s=18, rolling=8, adherent=3)
    organ = Organ(frames=240, fps=20, size=(360, 270))
    crawl = TimeLapse(seed=1)
    with new_folder(output, overwrite) as draft, progress_bar() as progress:
        _write_stack(draft / TIME_LAPSE, list(_frames(crawl, f"Drawing {TIME_LAPSE.name}", progress)), crawl.fps)
        for name, scene in {"venule.mp4": venule, "organ.mp4": organ}.items():
            write_video(draft / name, _frames(scene, f"Drawing {name}", progress), scene.fps)

    run = Run.plan("cells", output / "venule.mp4", {"pixel_size": PIXEL_SIZE_UM}, settings={"adhesion_s": ADHESION_S})
    analyse_and_show(run, output / "cells", overwrite)
    print(f"The venule was drawn {venule.diameter_um:g} µm wide, with {venule.adherent} adherent cells.")
    print(f"The clip is short, so a cell counts as adherent after {ADHESION_S} s here.\n")
    channels = {"vessel_channel": "plasma", "label_channel": "label"}
    run = Run.plan("cells", output / TIME_LAPSE, {"channel": "cells"}, settings=channels)
    analyse_and_show(run, output / "cascade", overwrite)
    inside, leaving = crawl.arrested + crawl.crawling + crawl.transmigrating, crawl.transmigrating
    print(
        f"Of {inside} adherent cells, {crawl.crawling + leaving} were drawn crawling at {crawl.speed_um_min:g} µm/min."
    )
    print(f"Of those, {leaving} leave to join {crawl.emigrated} outside.\n")
    run = Run.plan("tissue", output / "organ.mp4", settings={"species": "human"})
    analyse_and_show(run, output / "tissue", overwrite)
    print(f"The organ was drawn with {organ.heart_per_min:g} beats and {organ.breathing_per_min:g} breaths a minute.")


def _write_stack(path: Path, frames: list[Array], fps: float) -> None:
    """With named channels and a calibration, as a microscope would."""
    import numpy as np
    import tifffile

    path.parent.mkdir()
    metadata = {"axes": "TCYX", "Channel": {"Name": ["plasma", "cells", "label"]}, "TimeIncrement": 1 / fps}
    metadata |= {"PhysicalSizeX": PIXEL_SIZE_UM, "PhysicalSizeY": PIXEL_SIZE_UM}
    tifffile.imwrite(path, np.moveaxis(np.array(frames), -1, 1), photometric="minisblack", metadata=metadata)


def _frames(scene: Scene, stage: str, progress: Progress) -> Iterator[Array]:
    for done, pixels in enumerate(scene.frames(), 1):
        progress(stage, done, scene.frame_count)
        yield pixels
