"""Labelled points on an Axes, one layer for each call, and the key that explains them all."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import Collection, PathCollection
from matplotlib.legend import Legend

#: Numeric labels with more distinct values than this get a colour bar instead of a legend.
_MOST_NUMBERED_CLASSES = 20
#: Ten colours are as many as can be told apart, so each further ten classes take a new shape.
_COLOURS, _SHAPES = 10, "o^sD"
_MOST_CLASSES = _COLOURS * len(_SHAPES)
#: The shapes of later layers, in turn.
_LATER_SHAPES = "XP*v"
#: So many lines of a legend fit beside the smallest panel, that of `gamma_grid`.
_LEGEND_ROWS = 14
#: The area of a legend's markers, in square points.
_KEY_SIZE = 30


class _Group(NamedTuple):
    """Points that were drawn in one style."""

    layer: int
    #: None for points that have no class.
    value: Any
    #: The style's place in the order of colours and shapes; None if it is not one of those.
    style: int | None
    text: str | None


#: Keyed by artist, so that clearing an Axes forgets its layers.
_GROUPS: WeakKeyDictionary[Collection, _Group] = WeakKeyDictionary()


def _groups(ax: Axes) -> dict[Collection, _Group]:
    return {dots: _GROUPS[dots] for dots in ax.collections if dots in _GROUPS}


def _colour_scale(ax: Axes) -> Collection | None:
    return next((dots for dots in _groups(ax) if dots.get_array() is not None), None)


def add_layer(
    ax: Axes, points: Any, labels: Any, order: list[Any], name: str | None, style: dict[str, Any]
) -> None:
    """Draw points, with the classes in this order. Each keeps its colour from earlier layers."""
    earlier, scale = _groups(ax).values(), _colour_scale(ax)
    layer = 1 + max((group.layer for group in earlier), default=-1)
    size = float(np.clip(8000 / len(points), 2, 20))
    base: dict[str, Any] = {"s": size, "linewidth": 0}
    if layer:
        shape = _LATER_SHAPES[(layer - 1) % len(_LATER_SHAPES)]
        base = {"s": 3 * size, "marker": shape, "edgecolor": "black", "linewidth": size / 30}
    style = normalize_kwargs(style, PathCollection)

    def draw(members: Any, group: _Group, **look: Any) -> None:
        if style.keys() & {"c", "color", "facecolor"}:
            look = {key: look[key] for key in look.keys() & {"marker"}}
        dots = ax.scatter(*points[members].T, label=group.text, **(look | base | style))
        _GROUPS[dots] = group

    if labels is None:
        colour = "white" if layer else _look(0)["color"]
        draw(slice(None), _Group(layer, None, None if layer else 0, name), color=colour)
        return
    # Objects of mixed types, such as strings and None, have no order.
    comparable = labels.astype(str) if labels.dtype == object else labels
    classes, codes, counts = np.unique(comparable, return_inverse=True, return_counts=True)
    if labels.dtype.kind in "fiu" and (scale is not None or len(classes) > _MOST_NUMBERED_CLASSES):
        colours = scale.cmap if scale else plt.get_cmap().with_extremes(bad="lightgrey")
        shared = {"cmap": colours, "norm": scale and scale.norm, "plotnonfinite": True}
        draw(slice(None), _Group(layer, None, None, name), c=labels, **shared)
        return

    styles = {group.value: group.style for group in earlier if group.style is not None}
    unseen = [code for code in np.argsort(-counts, kind="stable") if classes[code] not in styles]
    room = _MOST_CLASSES - len(styles)
    places = {key: place for place, value in enumerate(order) for key in (value, str(value))}
    for code, value in sorted(enumerate(classes), key=lambda c: places.get(c[1], len(order))):
        if value in styles:
            index, text = styles[value], None
        elif code in unseen[:room]:
            index, text = styles.setdefault(value, len(styles)), str(value)
        else:
            continue
        draw(codes == code, _Group(layer, value, index, text), **_look(index))
    if rarest := unseen[room:]:
        group = _Group(layer, None, None, f"{len(rarest):,} more")
        draw(np.isin(codes, rarest), group, color="lightgrey", zorder=0.9)
    if name is not None:
        draw(slice(0), _Group(layer, None, None, name), color="white" if layer else "black")


def _look(index: int) -> dict[str, Any]:
    shape, colour = divmod(index, _COLOURS)
    return {"color": plt.get_cmap("tab10")(colour), "marker": _SHAPES[shape]}


def add_key(ax: Axes, *, may_widen: bool) -> None:
    """Put the colour bar and the legend of all layers outside the frame, where they hide nothing.

    The legend's room comes from a wider figure if it may, and otherwise from the Axes.
    """
    groups, scale, figure = _groups(ax), _colour_scale(ax), ax.figure.figure
    if scale is not None and scale.colorbar is None:
        ax.figure.colorbar(scale, ax=ax)
    entries: dict[Any, str] = {
        dots: group.text for dots, group in groups.items() if group.text is not None
    }
    for handle, text in zip(*ax.get_legend_handles_labels(), strict=True):
        entries.setdefault(handle, text)
    if not entries:
        return
    if scale is not None:
        # The colour bar has the right-hand side.
        _legend(ax, entries, loc="lower right", bbox_to_anchor=(1, 1), ncols=len(entries))
        return
    n_columns = -(-len(entries) // _LEGEND_ROWS)
    legend = _legend(ax, entries, loc="upper left", bbox_to_anchor=(1.02, 1), ncols=n_columns)
    width, cell = legend.get_window_extent().width, ax.get_subplotspec()
    if may_widen:
        figure.set_figwidth(figure.get_figwidth() + width / figure.dpi)
    elif figure.get_layout_engine() is None and cell is not None:
        box = cell.get_position(figure)
        narrowed = max(box.width - width / ax.figure.bbox.width, box.width / 3)
        ax.set_position((box.x0, box.y0, narrowed, box.height))
        ax.set_in_layout(True)


def _legend(ax: Axes, entries: dict[Any, str], **place: Any) -> Legend:
    # matplotlib leaves out a label that begins with "_", so the texts go in afterwards.
    blanks = [" "] * len(entries)
    legend = ax.legend(entries, blanks, fontsize="small", frameon=False, borderaxespad=0, **place)
    for shown, (handle, text) in zip(legend.get_texts(), entries.items(), strict=True):
        shown.set(text=text, parse_math=handle not in _GROUPS)
    for key, handle in zip(legend.legend_handles, entries, strict=True):
        if isinstance(key, PathCollection) and handle in _GROUPS:
            key.set_sizes([_KEY_SIZE])
    return legend
