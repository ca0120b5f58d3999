"""The columns that a sheet may have, and the names that people give them."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self, get_args

from vivotrack.analysis import Run
from vivotrack.core.stereo import StereoOptions
from vivotrack.formats.tables import plain

REQUIRED = ("file", "group", "animal")
SPANS = {"frames": ("start_frame", "stop_frame"), "seconds": ("start_s", "stop_s")}  # Excel reads 10:40 as a time

_TEXTS = (*REQUIRED, "timepoint", "region", "seeds", "channel", "series")
_NUMBERS = ("pixel_size", "fps", "z", *SPANS["frames"], *SPANS["seconds"])
_SPELLINGS = {
    "file": ("file_name", "video", "path"),
    "group": ("condition",),
    "animal": ("animal_id", "mouse", "mouse_id", "subject"),
    "timepoint": ("time_point",),
    "region": ("roi",),
    "pixel_size": ("pixel_size_um", "pixel_size_um_px", "um_per_px", "um_per_pixel", "um_px", "um_pixel"),
    "fps": ("frame_rate", "frame_rate_fps", "frame_rate_hz", "frames_per_second"),
    "centreline_velocity_um_s": ("centreline_velocity", "centerline_velocity", "centerline_velocity_um_s"),
    "blood_count_per_ul": ("blood_count", "blood_count_ul", "blood_count_cells_ul"),
    "vessel_diameter_um": ("vessel_diameter",),
    "vessel_length_um": ("vessel_length",),
    "cell_diameter_um": ("cell_diameter",),
    "adhesion_s": ("adhesion",),
    "grid_spacing_px": ("grid",),
}
_ALIKE = 0.85  # difflib's ratio: one slip in a word of seven letters


@dataclass(frozen=True)
class Columns:
    """The columns for one job and tracker.

    Attributes
    ----------
    meaning
        The column that each spelling stands for.
    settings, numeric
        Those that name a setting of the tracker or of the measures, and those that hold numbers.
    """

    meaning: dict[str, str]
    settings: tuple[str, ...]
    numeric: tuple[str, ...]

    @classmethod
    def of(cls, run: Run) -> Self:
        models = [type(settings) for settings in (run.tracker(), run.measure_definitions()) if settings is not None]
        kinds = {name: field.annotation for model in models for name, field in model.model_fields.items()}
        numeric = (*_NUMBERS, *(name for name, kind in kinds.items() if {kind, *get_args(kind)} & {int, float}))
        names = (*_TEXTS, *_NUMBERS, *kinds)
        if run.job == "tissue":
            names, numeric = (*names, *StereoOptions.model_fields), (*numeric, "distance_mm")
        return cls({said: name for name in names for said in (name, *_SPELLINGS.get(name, ()))}, tuple(kinds), numeric)

    def spellings_in(self, header: list[str]) -> dict[str, list[str]]:
        """The header's names for each column. Beside `file` itself, a column such as `video` is the user's own."""
        found: dict[str, list[str]] = {}
        for said in filter(self.meaning.__contains__, header):
            found.setdefault(self.meaning[said], []).append(said)
        return {name: [name] if name in REQUIRED and name in said else said for name, said in found.items()}

    def misspelt(self, unknown: list[str], found: list[str]) -> Iterator[tuple[str, str]]:
        """Each unknown name that was probably meant as a column that the sheet lacks, with that column."""
        known = {plain(said): name for said, name in self.meaning.items() if name not in found}
        for typed in unknown:
            word = plain(typed)
            jumbled = [said for said in known if sorted(said) == sorted(word)]
            # Such as "blood count (10^3/ul)", whose unit must not be passed over.
            extended = [said for said in known if known[said] in self.numeric and len(said) > 2 and said in word]
            if near := jumbled or extended or get_close_matches(word, known, 1, _ALIKE):
                yield typed, known[near[0]]
