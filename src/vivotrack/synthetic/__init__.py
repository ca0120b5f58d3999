"""Drawn scenes with exact truth and no outside data, for tests, benchmarks and the demo."""

from vivotrack.synthetic.airway import Airway
from vivotrack.synthetic.culture import Culture
from vivotrack.synthetic.lookalikes import Lookalikes
from vivotrack.synthetic.organ import Organ
from vivotrack.synthetic.scene import Scene
from vivotrack.synthetic.stereo import StereoOrgan
from vivotrack.synthetic.time_lapse import TimeLapse
from vivotrack.synthetic.venule import Venule

__all__ = ["Airway", "Culture", "Lookalikes", "Organ", "Scene", "StereoOrgan", "TimeLapse", "Venule"]
