"""Reads the data back out of a matplotlib figure that has been drawn, for a client to plot."""
from __future__ import annotations

import importlib
import re
from typing import Any, Dict

Chart = Dict[str, Any]
UNIT = re.compile(r"\s\(([^()]*)\)|\[([^\[\]]*)\]")


def of_class(artists: Any, name: str) -> list[Any]:
    return [each for each in artists if any(kind.__name__ == name for kind in type(each).__mro__)]


def label_of(artist: Any, unnamed: str) -> str:
    """matplotlib's own names start with an underscore."""
    label = str(artist.get_label() or "_")
    return unnamed if label.startswith("_") else label


def captions(x_axis: Any, y_axis: Any) -> Chart:
    chart: Chart = {}
    for name, axis in ("x", x_axis), ("y", y_axis):
        label = axis.get_label().get_text()
        unit = UNIT.search(label)
        chart[name + "_label"] = label or None
        chart[name + "_unit"] = unit and (unit[1] or unit[2])
    return chart


def scale_of(axis: Any) -> str:
    converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
    kind = type(converter).__name__
    if "Category" in kind:
        return "categorical"
    # pandas counts periods in units of its own, which are no dates to matplotlib.
    return "datetime" if "Date" in kind and "Period" not in kind else str(axis.get_scale())


def values_on(axis: Any, numbers: Any) -> list[Any]:
    """Dates and categories as the user gave them."""
    scale = scale_of(axis)
    numbers = [float(number) for number in numbers]
    if scale == "datetime":
        dates = importlib.import_module("matplotlib.dates")
        return [dates.num2date(n).isoformat() if n == n else None for n in numbers]
    if scale == "categorical":
        return [axis.get_major_formatter()(number) for number in numbers]
    return list(numbers)


def name_at(axis: Any, place: float) -> str:
    """The label of the tick that a bar or a box belongs to, or else its place."""
    has_own_ticks = "AutoLocator" not in type(axis.get_major_locator()).__name__
    if has_own_ticks and scale_of(axis) != "datetime":
        ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels())
        near = [(abs(tick - place), label.get_text()) for tick, label in ticks]
        if near and min(near)[0] <= 0.5:
            return str(min(near)[1])
    value = values_on(axis, [place])[0]
    return value if isinstance(value, str) else f"{value:.12g}"


def point_chart(axes: Any, kind: str, series: list[tuple[str, Any]]) -> Chart:
    chart: Chart = {"type": kind, **captions(axes.xaxis, axes.yaxis)}
    for name, axis in ("x", axes.xaxis), ("y", axes.yaxis):
        ticks, scale = axis.get_majorticklocs(), scale_of(axis)
        chart[name + "_scale"] = scale
        chart[name + "_ticks"] = values_on(axis, ticks)
        chart[name + "_tick_labels"] = [label.get_text() for label in axis.get_majorticklabels()]
    chart["elements"] = [
        {"label": label,
         "points": list(zip(values_on(axes.xaxis, xy[:, 0]), values_on(axes.yaxis, xy[:, 1])))}
        for label, xy in series]
    return chart


def line_chart(axes: Any) -> Chart | None:
    # axhline() and the like are guides, placed by the frame and not by the data.
    lines = [line for line in axes.lines
             if line.get_transform() == axes.transData and len(line.get_xydata())]
    if not lines:
        return None
    return point_chart(axes, "line", [(label_of(line, f"Line {number}"), line.get_xydata())
                                      for number, line in enumerate(lines)])


def scatter_chart(axes: Any) -> Chart | None:
    groups = of_class(axes.collections, "PathCollection")
    if not groups:
        return None
    return point_chart(axes, "scatter", [(label_of(group, f"Group {number}"), group.get_offsets())
                                         for number, group in enumerate(groups)])


def bar_chart(axes: Any) -> Chart | None:
    groups = of_class(axes.containers, "BarContainer")
    if not groups:
        return None
    is_flat = getattr(groups[0], "orientation", None) == "horizontal"
    names, values = (axes.yaxis, axes.xaxis) if is_flat else (axes.xaxis, axes.yaxis)
    bars = []
    for number, group in enumerate(groups):
        for bar in group:
            place, width, value = (
                (bar.get_y(), bar.get_height(), bar.get_width()) if is_flat
                else (bar.get_x(), bar.get_width(), bar.get_height()))
            bars.append({"label": name_at(names, place + width / 2), "value": float(value),
                         "group": label_of(group, f"Group {number}")})
    return {"type": "bar", **captions(names, values), "elements": bars}


def pie_chart(axes: Any) -> Chart | None:
    wedges = of_class(axes.patches, "Wedge")
    if not wedges:
        return None
    # Some versions compute the angles in single precision.
    return {"type": "pie", "elements": [
        {"label": wedge.get_label(), "radius": float(wedge.r),
         "angle": round(abs(float(wedge.theta2 - wedge.theta1)), 4)} for wedge in wedges]}


def read_box(lines: list[Any], across: int) -> tuple[float, Chart] | None:
    """boxplot() draws a box as two whiskers from its edges, two caps, a median, and then its
    outliers. Each of `lines` is an array of points, and `across` is the axis of the names."""
    along = 1 - across
    if len(lines) < 5 or any(len(line) != 2 for line in lines[:5]):
        return None
    low, high, low_cap, high_cap, median = lines[:5]
    place = low[0, across]
    if not ({*low[:, across], *high[:, across]} == {place}
            and {*low_cap[:, along]} == {low[1, along]}
            and {*high_cap[:, along]} == {high[1, along]}
            and median[0, along] == median[1, along] and median[0, across] != median[1, across]):
        return None
    return place, {"min": low[1, along], "first_quartile": low[0, along],
                   "median": median[0, along], "third_quartile": high[0, along],
                   "max": high[1, along]}


def box_chart(axes: Any) -> Chart | None:
    lines = [line.get_xydata() for line in axes.lines]
    for across, (names, values) in enumerate([(axes.xaxis, axes.yaxis), (axes.yaxis, axes.xaxis)]):
        found = (read_box(lines[start:start + 5], across) for start in range(len(lines)))
        boxes = []
        for place, box in filter(None, found):
            marked = [value for line in axes.lines if line.get_linestyle() == "None"
                      for at, value in line.get_xydata()[:, [across, 1 - across]] if at == place]
            outliers = [value for value in marked if not box["min"] <= value <= box["max"]]
            boxes.append({"label": name_at(names, place), **box, "outliers": outliers})
        if boxes:
            return {"type": "box_and_whisker", **captions(names, values), "elements": boxes}
    return None


def describe_axes(axes: Any) -> Chart:
    readers = pie_chart, box_chart, bar_chart, scatter_chart, line_chart
    chart = next(filter(None, (read(axes) for read in readers)), None)
    return {**(chart or {"type": "unknown", "elements": []}), "title": axes.get_title() or None}


def describe(figure: Any) -> Chart | None:
    charts = [describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    title = figure._suptitle.get_text() if figure._suptitle else None
    if len(charts) > 1:
        return {"type": "superchart", "title": title, "elements": charts}
    return {**charts[0], "title": charts[0]["title"] or title} if charts else None
