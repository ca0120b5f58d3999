"""Studies whose tracks are known, and so need no tracker."""

from pathlib import Path

import numpy as np
import pandas as pd

from vivotrack.analysis import Run, measure
from vivotrack.batch import Row
from vivotrack.batch.findings import Findings
from vivotrack.batch.fingerprint import Fingerprint
from vivotrack.batch.job_record import JobRecord
from vivotrack.batch.tables import Finished
from vivotrack.batch.workers import attempt
from vivotrack.core.calibration import Calibration
from vivotrack.core.tracks import Tracks

FPS, FRAMES = 10, 20


class InThisProcess:
    """Workers that see what a test has patched."""

    def run(self, work, tasks):
        for index, task in enumerate(tasks):
            yield index, attempt(work, *task)


def rolling_table(speeds_px_s):
    """Cells that roll to the right, each in its own lane."""
    cell, frame = np.divmod(np.arange(len(speeds_px_s) * FRAMES), FRAMES)
    x = 2 + np.asarray(speeds_px_s)[cell] * frame / FPS
    return pd.DataFrame({"track_id": cell, "frame": frame, "x": x, "y": 4.0 + 10 * cell})


def finished(group, animal, speeds_px_s, pixel_size_um=1.0, **settings):
    """A row of a study, measured from cells of these speeds."""
    run = Run.plan("cells", "v.mp4", settings=settings)
    calibration = Calibration(pixel_size_um=pixel_size_um and (pixel_size_um, pixel_size_um), fps=FPS)
    findings = Findings.of(measure(run, Tracks(rolling_table(speeds_px_s), calibration)))
    video = Fingerprint(dates="", content="")
    record = JobRecord(
        plan={}, video=video, files="", positions="", method=run.method, tracked_by="1", findings=findings
    )
    return Finished(Row(2, "v.mp4", group, animal, run), "videos/v", record)


def write_sheet(folder, *lines):
    (path := Path(folder, "sheet.csv")).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
