"""One video to one results folder. The command line, the viewer and batches all come through here."""

from vivotrack.analysis.pipeline import Result, analyse, measure, save
from vivotrack.analysis.record import read_run
from vivotrack.analysis.reopening import Reopened, reopen
from vivotrack.analysis.run import Run

__all__ = ["Reopened", "Result", "Run", "analyse", "measure", "read_run", "reopen", "save"]
