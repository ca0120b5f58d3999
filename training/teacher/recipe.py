"""Train the teacher, on the drawings' labels alone."""

from pathlib import Path

from training.cells import recipe
from training.teacher.network import Teacher
from vivotrack.cells.detect.network import TEACHER_FILE as MODEL_FILE

__all__ = ["MODEL_FILE", "STEPS", "make"]

STEPS = 30_000


def make(steps: int, output: Path, checkpoint: Path | None) -> None:
    recipe.fit(Teacher(), None, steps, output, checkpoint)
