"""What the plots share: colours, sizes, and labels that stay plain text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

#: Okabe and Ito's palette, which colour-blind readers can tell apart. Markers and dashes differ too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P")
DASHES = ("-", "--", ":", "-.")
GREY = "#666666"
_ROW_INCHES = 0.2


def axes(ax: Any, rows: int | None = None) -> Any:
    """`ax`, or a new one that is tall enough for this many labelled rows."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(
            figsize=(7, 4 if rows is None else max(2.5, 1.4 + _ROW_INCHES * rows)), layout="constrained"
        )[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def rows_that_fit(ax: Any, most: int) -> int:
    return (
        most if ax is None else max(5, min(most, int(ax.get_window_extent().height / ax.figure.dpi / 0.15)))
    )


def plain(name: object, most: int = 42) -> str:
    """A user's name, shortened in the middle. Draw it with `parse_math=False`, or dollars start a formula."""
    text = " ".join((", ".join(map(str, name)) if isinstance(name, tuple) else str(name)).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def arm_name(label: object) -> str:
    """A number alone would be taken for a count."""
    return label if isinstance(label, str) else f"t={label}"


def label_rows(ax: Any, names: Iterable[object]) -> None:
    labels = [plain(name) for name in names]
    ax.set_yticks(np.arange(len(labels)), labels, fontsize=8, parse_math=False)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)


def legend(ax: Any, handles: Sequence[Any], labels: Iterable[object]) -> None:
    """Above the plot, where it hides nothing. In a panel it would meet its neighbours there, so it goes
    inside."""
    labels, place = [plain(label, 28) for label in labels], ax.get_subplotspec()
    if place is not None and place.get_geometry()[:2] == (1, 1) and not ax.get_title():
        inches = ax.get_position().width * ax.figure.get_figwidth()
        columns = max(int(inches / (0.6 + 0.07 * max(map(len, labels), default=0))), 1)
        style = {
            "loc": "lower left",
            "bbox_to_anchor": (0, 1),
            "ncols": columns,
            "frameon": False,
            "fontsize": 9,
        }
    else:
        style = {"loc": "best", "fontsize": 8, "framealpha": 0.7, "edgecolor": "none"}
    box = ax.legend(handles, [""] * len(handles), **style)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
