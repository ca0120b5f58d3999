"""Every tracker of tissue. To add one, write its module and name it here."""

from vivotrack.core.method import Methods
from vivotrack.tissue.anchored import Anchored
from vivotrack.tissue.log_ratio import LogRatio

METHODS = Methods(Anchored, LogRatio)
