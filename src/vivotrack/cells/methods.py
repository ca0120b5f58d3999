"""Every tracker of cells. To add one, write its module and name it here."""

from vivotrack.cells.affine import Affine
from vivotrack.cells.residual import Residual
from vivotrack.core.method import Methods

METHODS = Methods(Residual, Affine)
