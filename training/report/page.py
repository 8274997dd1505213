"""A report's page: one HTML file, with nothing to fetch."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from rlsuite.training.report.results import Section
from rlsuite.training.store.storage import write_text

LEARNED, TARGET, BASELINE, WARNING = "#0072b2", "#009e73", "#777777", "#d55e00"
PALETTE = (LEARNED, "#e69f00", TARGET, "#cc79a7", WARNING, "#56b4e9", "#000000", BASELINE)

_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
}


def _svg(figure: Figure) -> Markup:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def write_page(path: Path, sections: Callable[[], Sequence[Section]], **fields: object) -> None:
    """`sections` is called under the page's plotting style. page.html names the `fields`."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        drawn = [(each, each.figure and _svg(each.figure)) for each in sections()]
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True)
    write_text(path, page.render(sections=drawn, **fields))
