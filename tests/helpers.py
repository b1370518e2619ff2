from pathlib import Path

import spacy
import torch
import transformers
from hypothesis import settings
from spacy.training import Example
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from scripts.starter.written import Sentence
from spacy_gptre.corpora import record_to_doc

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
FAMILIES = ["openai-gpt", "gpt2", "bert", "roberta", "xlm-roberta"]
SPAN_PAIR = {"@architectures": "spacy_gptre.SpanPairHead.v1", "width": 32, "backbone_rate": 0.5}
EXHAUSTIVE = {"@architectures": "spacy_gptre.ExhaustiveHead.v1", "backbone_rate": 0.5}
CLASSIFIER = SPAN_PAIR | {"@architectures": "spacy_gptre.PairClassifier.v1"}
FACTS = [
    Sentence("[Ada Lund|PER] works for [Norvane|ORG].", [(0, "employer", 1)]),
    Sentence("[Kelmo|ORG] hired [Bo|PER].", [(1, "employer", 0)]),
    Sentence("[Ida|PER] founded and runs [Tarn|ORG].", [(1, "founded_by", 0), (0, "employer", 1)]),
    Sentence("[Ida|PER] met [Bo|PER] today.", []),
    Sentence("Nothing happened today.", []),
]
TEXT = "Ada Lund works for Norvane."
TRIPLE = ("Ada Lund", "employer", "Norvane")


def triples(doc):
    return [(each.head.text, each.label, each.tail.text) for each in doc._.relations]


def make_examples(nlp, sentences=FACTS, *, partial=False, typed=True):
    examples = []
    for sentence in sentences:
        record = sentence.to_record()
        record.partial = partial
        for mention in record.mentions():
            mention.label = mention.label if typed else ""
        examples.append(Example(nlp.make_doc(record.text), record_to_doc(record, nlp)))
    return examples


def make_nlp(backbone, factory="gpt_joint_re", **config):
    nlp = spacy.blank("en")
    nlp.add_pipe(factory, config={"backbone": str(backbone), "model": SPAN_PAIR, **config})
    return nlp


def fit(nlp, examples, steps=120):
    optimizer = nlp.create_optimizer()
    optimizer.learn_rate = 0.005
    for _ in range(steps):
        nlp.update(examples, sgd=optimizer)
    return nlp


def train(backbone, examples=None, *, steps=120, **config):
    spacy.util.fix_random_seed(0)
    nlp = make_nlp(backbone, **config)
    examples = examples or make_examples(nlp)
    nlp.initialize(lambda: examples)
    return fit(nlp, examples, steps)


def train_classifier(backbone, examples=None, *, model=None, steps=80, **config):
    config |= {"factory": "gpt_relcls", "model": CLASSIFIER | (model or {})}
    return train(backbone, examples, steps=steps, **config)


def save_checkpoint(family, folder, seed=0):
    tokenizer = make_tokenizer(family)
    sizes = {"vocab_size": tokenizer.get_vocab_size()}
    if "gpt" in family:
        sizes |= {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 64}
        model_class = transformers.AutoModelForCausalLM
    else:
        sizes |= {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
        sizes |= {"intermediate_size": 48, "max_position_embeddings": 64}
        model_class = transformers.AutoModelForMaskedLM
    torch.manual_seed(seed)
    model = model_class.from_config(transformers.AutoConfig.for_model(family, **sizes))
    with torch.no_grad():
        for parameter in model.parameters():  # zero biases and unit norms would hide mistakes
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def make_tokenizer(family):
    """Of the same kind as the family's real one."""
    texts = 5 * [sentence.to_record().text for sentence in FACTS]
    alphabet = [chr(code) for code in range(33, 127)]
    special = ["<s>", "<pad>", "</s>", "<unk>", "[SEP]"]
    options = {"special_tokens": special, "initial_alphabet": alphabet, "show_progress": False}
    if family in ("gpt2", "roberta"):
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        options["initial_alphabet"] = pre_tokenizers.ByteLevel.alphabet()
        tokenizer.train_from_iterator(texts, trainers.BpeTrainer(**options))
    else:
        words = sorted({word.strip(".").lower() for text in texts for word in text.split()})
        tokenizer = Tokenizer(_fixed_model(family, special, alphabet, words))
        tokenizer.normalizer = normalizers.BertNormalizer()
        is_unigram = family == "xlm-roberta"
        splitter = pre_tokenizers.Metaspace if is_unigram else pre_tokenizers.BertPreTokenizer
        tokenizer.pre_tokenizer = splitter()
        tokenizer.add_special_tokens(special)
    if "gpt" not in family:
        tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.enable_truncation(4)  # as MiniLM's does, at 128
    return tokenizer


def _fixed_model(family, special, alphabet, words):
    if family == "xlm-roberta":
        pieces = [*alphabet, "▁", *(f"▁{word}" for word in words)]
        vocabulary = [(piece, 0.0) for piece in special] + [(piece, -5.0) for piece in pieces]
        return models.Unigram(vocabulary, unk_id=3)
    pieces = [*special, *alphabet, *(f"##{each}" for each in alphabet), *words]
    return models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token="<unk>")
