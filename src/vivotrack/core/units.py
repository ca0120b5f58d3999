"""Units of length and time as microscopes and ImageJ spell them."""

import re
from collections.abc import Iterable
from math import isfinite

LEUKOCYTE_DIAMETER_UM = 7.0  # the customary figure

_MICROMETRES = {
    **dict.fromkeys(["nm", "nanometer", "nanometre"], 1e-3),
    **dict.fromkeys(["um", "μm", "\\u00b5m", "micron", "micrometer", "micrometre"], 1.0),
    **dict.fromkeys(["mm", "millimeter", "millimetre"], 1e3),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 1e4),
    **dict.fromkeys(["m", "meter", "metre"], 1e6),
}
_SECONDS = {
    **dict.fromkeys(["us", "μs", "\\u00b5s", "usec", "μsec", "microsecond"], 1e-6),
    **dict.fromkeys(["ms", "msec", "millisecond"], 1e-3),
    **dict.fromkeys(["s", "sec", "second"], 1.0),
    **dict.fromkeys(["m", "min", "minute"], 60.0),
    **dict.fromkeys(["h", "hr", "hour"], 3600.0),
}


def micrometres(value: float | str | None, unit: str | None) -> float | None:
    """A positive length in micrometres; None for any other value, or a unit such as "pixel"."""
    return _converted(value, unit, _MICROMETRES)


def seconds(value: float | str | None, unit: str | None) -> float | None:
    """A positive duration in seconds; None for any other value, or a unit such as "frame"."""
    return _converted(value, unit, _SECONDS)


def rate_in_words(fps: float) -> str:
    """As its user thinks of it, which for a time-lapse is by the interval."""
    return f"{fps:.4g} frames/s" if fps >= 1 else f"one frame every {1 / fps:.4g} s"


def scale_in_words(pixel_size_um: Iterable[float]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(dict.fromkeys(f"{side:.4g}" for side in pixel_size_um)) + " µm/px"


def typed_sides(text: str) -> tuple[str, str] | None:
    """The two numbers of 0.25x0.5, 0,25;0,5 or 0.25,0.5. A lone comma with no decimal point is a decimal one."""
    separator = "," if re.fullmatch(r"(?=.*\.)[\d.\s]+,[\d.\s]+", text) else "[xX\u00d7;]"
    sides = re.fullmatch(rf"\s*([\d.,]+)\s*{separator}\s*([\d.,]+)\s*", text)
    return (sides[1].replace(",", "."), sides[2].replace(",", ".")) if sides else None


def _converted(value: float | str | None, unit: str | None, factors: dict[str, float]) -> float | None:
    spelling = str(unit).strip().casefold()  # which also turns the micro sign into a Greek mu
    converted = float(value or 0) * factors.get(spelling, factors.get(spelling.removesuffix("s"), 0))
    return converted if converted > 0 and isfinite(converted) else None
