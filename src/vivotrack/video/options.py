"""What the user says about a video when opening it."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from vivotrack.core.settings import Settings


def _number_if_digits(choice: Any) -> Any:
    return int(choice) if isinstance(choice, str) and choice.strip().isdecimal() else choice


def _as_python(size: Any) -> Any:
    return size.tolist() if hasattr(size, "tolist") else size  # NumPy's numbers and arrays


def _forwards(span: Any) -> Any:
    if span[1] is not None and span[1] <= (span[0] or 0):
        raise ValueError("the end must come after the start")
    return span


Choice = Annotated[int | str | None, BeforeValidator(_number_if_digits)]
PixelSize = Annotated[PositiveFloat | tuple[PositiveFloat, PositiveFloat] | None, BeforeValidator(_as_python)]
FrameSpan = Annotated[tuple[NonNegativeInt | None, NonNegativeInt | None], AfterValidator(_forwards)]
TimeSpan = Annotated[tuple[NonNegativeFloat | None, NonNegativeFloat | None], AfterValidator(_forwards)]


class VideoOptions(Settings):
    """The arguments of `open_video`, so that `open_video(video.path, **video.options.model_dump())` repeats it."""

    pixel_size: PixelSize = Field(None, description="Micrometres per pixel: one number, or x and y.")
    fps: PositiveFloat | None = Field(None, description="Frames per second, instead of the file's times.")
    channel: Choice = Field(None, description="The channel's name, or its number from 0.")
    series: Choice = Field(None, description="The series' name, or its number from 0.")
    z: NonNegativeInt | None = Field(None, description="The Z plane, from 0, instead of the maximum over planes.")
    frames: FrameSpan | None = Field(None, description="The first frame to read, and the frame to stop before.")
    seconds: TimeSpan | None = Field(None, description="The time to start at, and the time to stop before.")
