"""One self-contained HTML page on a pipeline's scores and errors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from ..pipeline.evaluation import ComponentResult
from ..scoring.analysis import Mistake
from ..scoring.outcomes import Class
from .pages import render_page
from .plots import plot_by_length, plot_by_threshold, plot_structure_bias
from .scores import score_tables

_NONE, _REVERSED = "(no relation)", "(reversed)"


def render_report(
    results: Sequence[ComponentResult], *, model: str, data: str, setting: str
) -> str:
    sections = [
        {
            "name": result.name,
            "tables": score_tables(result.scores, result.analysis),
            "confusion": _confusion(result.analysis["confusion"]),
            "by_threshold": plot_by_threshold(result.analysis["by_threshold"], result.thresholds),
            "by_length": plot_by_length(result.analysis["by_length"]),
            "bias": (bias := result.analysis.get("structure_bias")) and plot_structure_bias(bias),
            "mistakes": _grouped(result.mistakes),
            "n_mistakes": len(result.mistakes),
        }
        for result in results
    ]
    return render_page("report.html", model=model, data=data, setting=setting, sections=sections)


def _confusion(cells: list[dict[str, Any]]) -> dict[str, Any]:
    counts: Counter[tuple[str, str]] = Counter()
    for cell in cells:
        predicted = _REVERSED if cell["reversed"] else cell["predicted"] or _NONE
        counts[cell["gold"] or _NONE, predicted] += cell["count"]
    labels = sorted({name for pair in counts for name in pair} - {_NONE, _REVERSED})
    columns = [*labels, _NONE, _REVERSED]
    rows = [(gold, [counts[gold, column] for column in columns]) for gold in columns[:-1]]
    return {"columns": columns, "rows": rows}


def _grouped(mistakes: Sequence[Mistake]) -> list[tuple[tuple[str, str], list[dict[str, Any]]]]:
    """The commonest confusion comes first, and in it the most confident prediction."""
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for mistake in sorted(mistakes, key=lambda mistake: -(mistake.outcome.score or 0)):
        gold, predicted = mistake.outcome.gold, mistake.outcome.predicted
        names = (gold.label if gold else _NONE, predicted.label if predicted else _NONE)
        groups.setdefault((names[0], _REVERSED) if names[0] == names[1] else names, []).append(
            {
                "document": mistake.document,
                "parts": list(_marked_parts(mistake)),
                "gold": _triple(mistake, gold),
                "predicted": _triple(mistake, predicted),
                "score": mistake.outcome.score,
            }
        )
    return sorted(groups.items(), key=lambda item: -len(item[1]))


def _marked_parts(mistake: Mistake) -> Iterator[tuple[str, str]]:
    """Cut the text at both spans' edges. Each part has the classes of the spans that cover it."""
    pair = mistake.outcome.pair
    for start, end in pairwise(sorted({0, len(mistake.text), *pair[0], *pair[1]})):
        covering = (
            name
            for name, span in zip(("first", "second"), pair, strict=True)
            if span[0] <= start < span[1]
        )
        yield mistake.text[start:end], " ".join(covering)


def _triple(mistake: Mistake, name: Class | None) -> list[tuple[str, str]] | None:
    if name is None:
        return None
    first, second = (mistake.text[start:end] for start, end in mistake.outcome.pair)
    parts = [(first, "first"), (f" {name.label} ", ""), (second, "second")]
    return parts if name.forward else parts[::-1]
