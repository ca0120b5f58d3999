"""Every tracker of cells. To add one, write its module and name it here."""

from vivotrack.cells.affine import Affine
from vivotrack.cells.automatic import Automatic
from vivotrack.cells.linked import Linked
from vivotrack.cells.monte_carlo import MonteCarlo
from vivotrack.cells.optical_flow import OpticalFlow
from vivotrack.cells.residual import Residual
from vivotrack.cells.snake import Snake
from vivotrack.core.method import Methods

METHODS = Methods(Automatic, Residual, Linked, OpticalFlow, Affine, Snake, MonteCarlo)
