"""The job record, batch.json, in each row's folder: what its results were made from, and what the study takes.

A later version may add keys, which are ignored here.
"""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from vivotrack.batch.findings import Findings
from vivotrack.batch.fingerprint import Fingerprint
from vivotrack.core.atomic import written_whole
from vivotrack.core.errors import InputError

JOB_RECORD = "batch.json"


class JobRecord(BaseModel):
    """What is known of a row's folder as the batch left it.

    Attributes
    ----------
    plan
        The row's `Run`, less the video's path.
    files, positions
        Digests of the folder's main files, and of where its tracks lie.
    corrected
        Whether someone has changed the tracks since they were made.
    method, tracked_by, measured_by
        The tracker that made them, and the versions of vivotrack that tracked and measured.
    """

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    format_version: Literal[1] = 1
    plan: dict[str, Any]
    video: Fingerprint
    files: str
    positions: str
    corrected: bool = False
    method: str | None
    tracked_by: str
    measured_by: str | None = None
    findings: Findings

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None if there is none. One that cannot be read is an error, as it may be all that marks a correction."""
        if not (path := folder / JOB_RECORD).exists():
            return None
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(
                f"{path} is damaged, or from a newer vivotrack: upgrade, or move its folder away to track again"
            ) from error

    def write(self, folder: Path) -> Self:
        with written_whole(folder / JOB_RECORD) as draft:
            draft.write_text(self.model_dump_json(indent=2), encoding="utf-8")
        return self
