"""Names and meanings for DocRED's 96 properties: those of the joint starter, where it has them."""

from pathlib import Path

from spacy_gptre.corpora.labels import read_label_names

from ..starter.labels import MEANINGS, PROPERTIES

_OTHER_MEANINGS = {
    "sister_city": "{head} and {tail} are twin towns",
    "influenced_by": "{head} was influenced by {tail}",
    "separated_from": "{head} split off from {tail}",
    "unemployment_rate": "{head} has the unemployment rate {tail}",
    "territory_claimed_by": "{head} is claimed by {tail}, which does not govern it",
}


def read_labels(data: Path) -> dict[str, tuple[str, str]]:
    """Map each property to its label and meaning."""
    labels = {}
    for key, (name, _) in read_label_names(data / "redocred/rel_info.json").items():
        label, is_inverse = PROPERTIES.get(key, (name, False))
        meaning = (MEANINGS | _OTHER_MEANINGS)[label]
        if is_inverse:  # the joint starter lacks it, and gives the fact the other way round
            label, meaning = name, meaning.format(head="{tail}", tail="{head}")
        labels[key] = label, meaning
    return labels
