"""Fill a template into one HTML file that needs no network. Users' text is escaped."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vivotrack import __version__
from vivotrack.measures.result import format_number
from vivotrack.report.plotting import Plot


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def _import_map() -> dict[str, dict[str, str]]:
    """The scripts as modules that import each other by name, from within the page."""
    scripts = sorted((files(__package__) / "templates/scripts").iterdir(), key=lambda script: script.name)
    return {"imports": {script.name: data_uri(script.read_bytes(), "text/javascript") for script in scripts}}


@cache
def _environment() -> Environment:
    """Kept, since compiling the templates takes longer than filling them."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": format_number, "svg_uri": lambda svg: data_uri(svg.encode(), "image/svg+xml")}
    environment.globals["import_map"] = _import_map
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def write_page(template: str, path: Path, plots: Sequence[Plot], **values: Any) -> None:
    """Write a template that extends base.html, and each of its plots as an SVG file in figures/ beside it."""
    page = _environment().get_template(template).render(version=__version__, plots=plots, **values)
    path.write_text(page, encoding="utf-8", errors="replace")  # a file's name need not be valid Unicode
    for plot in plots:
        (figures := path.with_name("figures")).mkdir(exist_ok=True)
        (figures / f"{plot.name}.svg").write_text(plot.svg, encoding="utf-8", errors="replace")
