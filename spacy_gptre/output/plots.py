"""Plots for the report, as SVG that an `<img>` can hold."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

_BLUE, _ORANGE, _INK = "#2b6cb0", "#c05621", "#1a202c"


def plot_by_threshold(points: list[dict[str, float]], thresholds: Mapping[str, float]) -> str:
    figure, axes = _make_axes("threshold")
    steps = [point["threshold"] for point in points]
    for key, name, colour in (
        ("p", "precision", _BLUE),
        ("r", "recall", _ORANGE),
        ("f", "F1", _INK),
    ):
        axes.plot(steps, [point[key] for point in points], color=colour, label=name)
    if len(in_use := set(thresholds.values())) == 1:
        axes.axvline(in_use.pop(), color="grey", linestyle=":", label="in use")
    axes.set_xlim(0, 1)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return _data_url(figure)


def plot_by_length(groups: list[dict[str, Any]]) -> str:
    figure, axes = _make_axes(
        "tokens in the pair's sentences, with the number of pairs on each bar"
    )
    names = ["{}\N{EN DASH}{}".format(*group["tokens"]) for group in groups]
    bars = axes.bar(names, [group["accuracy"] for group in groups], color=_BLUE)
    axes.bar_label(bars, [group["count"] for group in groups], fontsize=8)
    axes.tick_params("x", labelrotation=45 if len(groups) > 7 else 0)
    return _data_url(figure)


def plot_structure_bias(by_type: Mapping[str, list[float | None]]) -> str:
    """`by_type` holds a mean for each layer, or None where no pair has that type."""
    means = np.array(list(by_type.values()), dtype=float)
    figure = Figure(figsize=(8.4, 3), layout="constrained")
    axes = figure.add_subplot(xlabel="layer")
    limit = np.nanmax(np.abs(means), initial=0.01)
    image = axes.imshow(means, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    axes.set_xticks(range(means.shape[1]), map(str, range(1, means.shape[1] + 1)))
    axes.set_yticks(range(len(by_type)), by_type)
    for row, layer in np.argwhere(np.isfinite(means)).tolist():
        mean = means[row, layer]
        colour = "white" if abs(mean) > 0.6 * limit else _INK
        axes.text(layer, row, f"{mean:z.2f}", ha="center", va="center", color=colour, fontsize=7)
    figure.colorbar(image, label="added to the attention logit")
    return _data_url(figure)


def _make_axes(label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.6, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel=label, ylim=(0, 1.06), axisbelow=True)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", color="#e2e8f0")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _data_url(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
