"""One look for every plot. The colours follow Okabe and Ito's colour-blind-safe palette."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7F7F7F", "#B8A800")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
INK = "#222222"
SEQUENTIAL, DIVERGING = "Blues", "RdBu_r"

# A decorator for every function that draws.
styled: Any = matplotlib.rc_context(
    {
        "text.parse_math": False,  # a label such as $x$ stays text
        "text.hinting": "none",  # hinting takes a quarter of a small plot's time
        "svg.fonttype": "none",
        "font.size": 10,
        "axes.titlesize": 11,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.formatter.useoffset": False,
        "legend.frameon": False,
        "figure.dpi": 100,
    }
)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    """Its cycle is one shorter than the colours', so 56 classes each get their own pair."""
    return MARKERS[index % len(MARKERS)]


def short(names: Iterable[object], most: int = 24) -> list[str]:
    return [text if len(text := str(name)) <= most else text[: most - 1] + "…" for name in names]


def canvas(width: float = 7, height: float = 5, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(**options)


def log_axis(axes: Axes, which: str) -> None:
    """Matplotlib's own labels for a log axis are maths text, which is switched off."""
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def side_legend(figure: Figure, handles: list[Any], labels: list[str]) -> None:
    columns = 1 + (len(labels) - 1) // 20
    figure.legend(handles, labels, loc="outside right center", ncols=columns, fontsize=9)


@styled
def save(figure: Figure, path: Path) -> Path:
    """Text that the bundled font lacks, such as Chinese, makes an SVG, for the viewer to draw."""
    if not path.suffix:
        lacks_glyphs = any(_is_beyond_font(text.get_text()) for text in figure.findobj(Text))
        path = path.with_suffix(".svg" if lacks_glyphs else ".png")
    path.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        quickly: Any = {"pil_kwargs": {"compress_level": 2}} if path.suffix == ".png" else {}
        figure.savefig(path, **quickly)
    return path


def _is_beyond_font(text: str) -> bool:
    return any(0x530 <= ord(letter) < 0x1E00 or ord(letter) >= 0x2E00 for letter in text)
