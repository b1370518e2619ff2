"""Plots. Those for pages are SVG that an `<img>` can hold."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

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


def plot_losses(rows: Sequence[Mapping[str, float]]) -> Figure:
    figure, axes = _make_axes("step", "loss per piece, in nats")
    for name, style in (
        ("train", {"color": _BLUE, "marker": ".", "markevery": [-1]}),
        ("validation", {"color": _ORANGE, "marker": "."}),
    ):
        if points := [(row["step"], row[key]) for row in rows if (key := f"{name}_loss") in row]:
            axes.plot(*zip(*points, strict=True), label=name, **style)
    axes.set_xlim(0)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.legend(frameon=False)
    return figure


def plot_clusters_by_layer(by_word: Mapping[str, list[int]], mean: list[float]) -> str:
    figure, axes = _make_axes("layer", "clusters that hold the word")
    lines = [axes.plot(counts, marker=".")[0] for counts in by_word.values()]
    lines += axes.plot(mean, color=_INK, linestyle=":")
    axes.set_ylim(0)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    names = [*by_word, "mean of all words"]
    for text in figure.legend(
        lines, names, loc="outside upper center", ncols=4, frameon=False
    ).texts:
        text.set_parse_math(False)  # a word may have dollar signs
    return _data_url(figure)


def _make_axes(label: str, y_label: str | None = None) -> tuple[Figure, Axes]:
    """Without a `y_label`, the values are shares."""
    figure = Figure(figsize=(5.6, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel=label, ylabel=y_label, axisbelow=True)
    if not y_label:
        axes.set_ylim(0, 1.06)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", color="#e2e8f0")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _data_url(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
