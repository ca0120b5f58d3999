"""Tables and figures, and their places in the manual."""

import re
import shutil
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
PAGES = (DOCS / "benchmarks.md", DOCS / "speed.md")
PAGE_FIGURES = DOCS / "images" / "benchmarks"

Results = dict[str, pd.DataFrame | Figure]


def figure(columns: int = 1, rows: int = 1, height: float = 3.2) -> Figure:
    """A figure as wide as a page, with its axes."""
    made = Figure((10, height * rows), layout="constrained")
    for axes in made.subplots(rows, columns, squeeze=False).flat:
        axes.spines[["top", "right"]].set_visible(False)
    return made


def claims(*rows: tuple[str, str, bool]) -> pd.DataFrame:
    """A table of a paper's claims, what was measured, and whether each held."""
    table = pd.DataFrame(rows, columns=["The paper's claim", "Measured here", "Held"]).set_index("The paper's claim")
    return table.assign(Held=table.Held.map({True: "yes", False: "**no**"}))


def listed(values: pd.Series, digits: int = 1) -> str:
    return ", ".join(f"{name} {value:.{digits}f}" for name, value in values.items())


def markdown(table: pd.DataFrame) -> str:
    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.astype(object).fillna("").to_numpy()]
    return "".join("| " + " | ".join(map(_cell, row)) + " |\n" for row in rows)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if value < 0.1:
        return f"{value:.3g}"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def save(results: Results, folder: Path, update_page: bool) -> None:
    """Write and print the results. In a page, a table replaces what lies between the two comments of its name."""
    for name, result in results.items():
        if isinstance(result, Figure):
            result.savefig(folder / f"{name}.png", dpi=90)
            if update_page:
                PAGE_FIGURES.mkdir(parents=True, exist_ok=True)
                shutil.copy(folder / f"{name}.png", PAGE_FIGURES)
            continue
        result.to_csv(folder / f"{name}.csv")
        print(f"{name}\n\n{markdown(result)}")
        for page in PAGES if update_page else ():
            place = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)"
            page.write_text(re.sub(place, f"\n{markdown(result)}\n", page.read_text("utf-8")), "utf-8")
