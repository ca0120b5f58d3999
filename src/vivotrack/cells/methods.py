"""Every tracker of cells. To add one, write its module and name it here."""

from vivotrack.core.method import Methods

METHODS = Methods()
