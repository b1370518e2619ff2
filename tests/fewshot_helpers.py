from itertools import permutations

import spacy

from scripts.starter.written import Sentence

from .helpers import fit, make_examples, train

MATCHING = {"@architectures": "spacy_gptre.MatchingHead.v1", "width": 32, "backbone_rate": 0.5}
PROTOTYPES = {"@architectures": "spacy_gptre.PrototypeHead.v1", "backbone_rate": 0.5}
NAMES = ["Ida", "Bo", "Kelmo"]
# Each with the places of its head and tail.
WORDINGS = {
    "hired": [("{} hired {}.", 0, 1), ("{} works for {}.", 1, 0)],
    "founded": [("{} founded {}.", 0, 1)],
    "runs": [("{} runs {}.", 0, 1)],
}
HIRED = "<head>Ida</head> hired <tail>Bo</tail>."
FOUNDED = "<head>Ida</head> founded <tail>Bo</tail>."


def fewshot_sentences(unrelated=True):
    names = list(permutations([f"[{name}|PER]" for name in NAMES], 2))
    return [
        Sentence(wording.format(*pair), [(head, label, tail)])
        for label, wordings in WORDINGS.items()
        for wording, head, tail in wordings
        for pair in names
    ] + [Sentence("{} met {} today.".format(*pair), []) for pair in unrelated * names]


def train_fewshot(backbone, model=MATCHING, steps=150):
    examples = make_examples(spacy.blank("en"), fewshot_sentences())
    nlp = train(backbone, examples, factory="gpt_fewshot", model=model, steps=0)
    return fit(add_ruler(nlp), examples, steps)


def add_ruler(nlp):
    patterns = [{"label": "ORG" if name == "Kelmo" else "PER", "pattern": name} for name in NAMES]
    nlp.add_pipe("entity_ruler", first=True).add_patterns(patterns)
    return nlp


def untaught(weights, **config):
    """A pipeline with these weights and no labels, and its few-shot pipe."""
    nlp = add_ruler(spacy.blank("en"))
    pipe = nlp.add_pipe("gpt_fewshot", config={"weights": str(weights), "model": MATCHING} | config)
    for label in pipe.labels:
        pipe.remove_label(label)
    return nlp, pipe
