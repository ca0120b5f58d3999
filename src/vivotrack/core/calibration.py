"""How pixels and frames relate to micrometres and seconds, and who said so."""

from pydantic import BaseModel, ConfigDict, PositiveFloat


class Calibration(BaseModel):
    """The scale and the rate of a video. Unknown is None, never a guess.

    Attributes
    ----------
    pixel_size_um
        Width and height of one pixel.
    fps
        The typical frame rate. Each frame's own time is in `Video.times_s`.
    pixel_size_source, fps_source
        Where each value came from, in words for the user.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    pixel_size_um: tuple[PositiveFloat, PositiveFloat] | None = None
    pixel_size_source: str | None = None
    fps: PositiveFloat | None = None
    fps_source: str | None = None
