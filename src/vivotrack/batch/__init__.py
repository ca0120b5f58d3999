"""A study: many videos to one report."""

from vivotrack.batch.cluster import ClusterWorkers
from vivotrack.batch.local import LocalWorkers
from vivotrack.batch.problems import SheetError
from vivotrack.batch.rows import Row, Sheet
from vivotrack.batch.sheet import read_sheet
from vivotrack.batch.study import Study, run_study
from vivotrack.batch.tables import Tables

__all__ = ["ClusterWorkers", "LocalWorkers", "Row", "Sheet", "SheetError", "Study", "Tables", "read_sheet", "run_study"]
