"""Lay out a component's scores as rows of text, in percent."""

from typing import Any

from ..scoring.ranking import TOP_K

Rows = list[list[str]]
_PAIR_SCORES = {
    "pair_accuracy": "accuracy",
    "pair_macro_f": "macro F1, directions as classes",
    "semeval_f": "SemEval's official macro F1",
    "episode_accuracy": "accuracy in one-shot episodes",
}
_FACT_SCORES = {
    "intra_f": "within a sentence",
    "inter_f": "across sentences",
    "ign_f": "not in training (Ign F1)",
}


def score_tables(scores: dict[str, Any], analysis: dict[str, Any]) -> list[Rows]:
    """`scores` come from one of our scorers. The first row of each table is its header."""
    scores = {key.partition("_")[2]: value for key, value in scores.items()}
    tables = []
    if "strict_per_label" in scores:
        kinds = [kind for kind in ("entity", "boundary", "strict") if f"{kind}_per_label" in scores]
        averages = [row for kind in kinds for row in _averages(kind, scores, f"{kind}_")]
        tables += [
            [_header("average"), *averages],
            _labels("label (strict)", scores["strict_per_label"]),
        ]
    elif "per_label" in scores:
        facts = [
            [title, _percent(scores[key])] for key, title in _FACT_SCORES.items() if key in scores
        ]
        tables += [[_header("average"), *_averages("fact", scores)], [["facts", "F1"], *facts]]
        tables.append(_labels("label", scores["per_label"]))
    if pairs := [
        [title, _percent(scores[key])] for key, title in _PAIR_SCORES.items() if key in scores
    ]:
        tables.append([["one answer for each pair", "score"], *pairs])
    if "top_k" in analysis:
        tables.append(_top_k("accuracy", analysis["top_k"]))
    if unseen := analysis.get("unseen"):
        tables.append([_header("unseen entities"), *_averages("boundary", unseen)])
        if "top_k" in analysis:
            tables.append(_top_k("unseen entities", unseen["top_k"]))
    return tables


def episode_table(results: list[dict[str, Any]]) -> Rows:
    rows = [
        [
            f"{each['way']}-way {each['shot']}-shot",
            *(f"{100 * each[key]:.2f}" for key in ("accuracy", "low", "high")),
        ]
        for each in results
    ]
    return [["episodes", "accuracy", "95% from", "to"], *rows]


def _header(title: str) -> list[str]:
    return [title, "P", "R", "F1", "gold"]


def _labels(title: str, per_label: dict[str, Any]) -> Rows:
    rows = [[label, *_prf(each), str(each["support"])] for label, each in per_label.items()]
    return [_header(title), *rows]


def _averages(kind: str, scores: dict[str, Any], prefix: str = "") -> Rows:
    support = sum(each["support"] for each in scores[f"{prefix}per_label"].values())
    return [
        [f"{kind} {average}", *_prf(scores, f"{prefix}{average}_"), str(support)]
        for average in ("micro", "macro")
    ]


def _top_k(title: str, accuracy: dict[str, dict[str, float]]) -> Rows:
    rows = [[setting, *map(_percent, by_k.values())] for setting, by_k in accuracy.items()]
    return [[title, *(f"top {k}" for k in TOP_K)], *rows]


def _prf(scores: dict[str, Any], prefix: str = "") -> list[str]:
    return [_percent(scores[prefix + name]) for name in "prf"]


def _percent(value: float) -> str:
    return f"{100 * value:.1f}"
