from vivotrack.batch.findings import Findings as Findings
