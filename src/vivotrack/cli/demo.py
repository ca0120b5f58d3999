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


def demo(output: Output = Path("vivotrack-demo"), overwrite: Overwrite = False) -> None:
    """Draw a venule and a beating organ, and analyse both.

    Nothing is downloaded. The folder gets venule.mp4, organ.mp4 and the results cells/ and tissue/.
    """
    from vivotrack.analysis import Run
    from vivotrack.analysis.folder import new_folder
    from vivotrack.synthetic import Organ, Venule
    from vivotrack.video import write_video

    venule = Venule(frames=360, size=(360, 240), pixel_size_um=PIXEL_SIZE_UM, speed_um_s=18, rolling=8, adherent=3)
    organ = Organ(frames=240, fps=20, size=(360, 270))
    with new_folder(output, overwrite) as draft, progress_bar() as progress:
        for name, scene in {"venule.mp4": venule, "organ.mp4": organ}.items():
            write_video(draft / name, _frames(scene, f"Drawing {name}", progress), scene.fps)

    run = Run.plan("cells", output / "venule.mp4", {"pixel_size": PIXEL_SIZE_UM}, settings={"adhesion_s": ADHESION_S})
    analyse_and_show(run, output / "cells", overwrite)
    print(f"The venule was drawn {venule.diameter_um:g} µm wide, with {venule.adherent} adherent cells.")
    print(f"The clip is short, so a cell counts as adherent after {ADHESION_S} s here.\n")
    analyse_and_show(Run.plan("tissue", output / "organ.mp4"), output / "tissue", overwrite)
    print(f"The organ was drawn with {organ.heart_per_min:g} beats and {organ.breathing_per_min:g} breaths a minute.")


def _frames(scene: Scene, stage: str, progress: Progress) -> Iterator[Array]:
    for done, pixels in enumerate(scene.frames(), 1):
        progress(stage, done, scene.frame_count)
        yield pixels
