import spacy
from spacy.training import Example

from spacy_gptre.corpora import Record, record_to_doc

from .helpers import train

DOCUMENT = {"@architectures": "spacy_gptre.DocumentHead.v1", "width": 32, "backbone_rate": 0.5}
NAMES = {"Ada Lund": "PER", "Lund": "PER", "Ida": "PER", "Bo": "PER", "Tarn": "ORG", "Kelmo": "ORG"}
ACROSS = "Ada Lund met Bo. Lund founded and runs a firm. It is Tarn."
FACTS_ACROSS = [("Lund", "employer", "Tarn"), ("Tarn", "founded_by", "Lund")]
STORIES = {
    ACROSS: FACTS_ACROSS,
    "Kelmo hired today. Ida works. Bo met Tarn.": [("Ida", "employer", "Kelmo")],
    "Ida met Bo today. Nothing happened.": [],
}


def add_names(nlp):
    ruler = nlp.add_pipe("entity_ruler", first=True)
    ruler.add_patterns([{"label": label, "pattern": name} for name, label in NAMES.items()])
    return nlp


def story_records(stories=STORIES, *, partial=False):
    """Each fact stands on the first mentions with these texts."""
    ner = add_names(spacy.blank("en"))
    for text, facts in stories.items():
        mentions = [
            {
                "start": each.start_char,
                "end": each.end_char,
                "label": each.label_,
                "text": each.text,
            }
            for each in ner(text).ents
        ]
        first = {each["text"]: each for each in reversed(mentions)}
        links = [{"head": first[h], "label": label, "tail": first[t]} for h, label, t in facts]
        yield Record(text=text, entities=mentions, relations=links, partial=partial)


def story_examples(stories=STORIES, **options):
    nlp = add_names(spacy.blank("en"))
    records = story_records(stories, **options)
    return [Example(nlp(each.text), record_to_doc(each, nlp)) for each in records]


def train_documents(backbone, examples=None, *, model=None, steps=80, **config):
    config |= {"factory": "gpt_doc_re", "model": DOCUMENT | (model or {})}
    return add_names(train(backbone, examples or story_examples(), steps=steps, **config))
