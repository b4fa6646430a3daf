"""BERT's tokenizer: words are cut into the longest known pieces, from the left."""

import collections
import json
from collections.abc import Iterable, Sequence
from typing import Any

import regex
import sentencepiece

from seqjax.data.bpe import learn_merges, sampled
from seqjax.data.coded import Speller
from seqjax.data.vocabulary import EOS, UNK

CLS, MASK = "[CLS]", "[MASK]"
SPECIAL = ("[PAD]", "[UNK]", CLS, "[SEP]", MASK)
_OWN_NAMES = {"[SEP]": EOS, "[UNK]": UNK}
_ALONE = r"\p{P}$+<=>^`|~\p{Han}"
_WORD = regex.compile(rf"[{_ALONE}]|[^{_ALONE}\p{{C}}]+")
"""The words that BERT's tokenizer cuts pieces from."""


class WordPieces:
    """The tokenizer in a `tokenizer.json`.

    Attributes:
      native: the pieces, by their ids in that file.
      pieces: the same, with `<eos>` for `[SEP]` and `<unk>` for `[UNK]`.
      options: those of its normaliser, such as `lowercase`.
      split: gives the places in `pieces` of a text's words.
    """

    def __init__(self, model: bytes) -> None:
        import tokenizers

        self.model, spec = model, json.loads(model)
        self.options = spec["normalizer"] or {}
        ids = spec["model"]["vocab"] | {
            token["content"]: token["id"] for token in spec["added_tokens"]
        }
        # A special token's name in a text is text.
        added = [token for token in spec["added_tokens"] if not token["special"]]
        spec |= {"added_tokens": added, "padding": None, "truncation": None}
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(spec))
        self.native = [f"[gap{index}]" for index in range(max(ids.values()) + 1)]
        for piece, index in ids.items():
            self.native[index] = piece
        self.pieces = [_OWN_NAMES.get(piece, piece) for piece in self.native]
        self.split = Speller(self._cut, {own: [ids[name]] for name, own in _OWN_NAMES.items()})

    def _cut(self, words: list[str]) -> Iterable[list[int]]:
        return (x.ids for x in self._tokenizer.encode_batch(words, add_special_tokens=False))


def join_pieces(text: str) -> str:
    return text.replace(" ##", "")


def wordpiece_model(pieces: Sequence[str], **options: Any) -> bytes:
    """The `tokenizer.json` of a list of pieces. `options` are for BERT's normaliser."""
    ids = {piece: index for index, piece in enumerate(pieces)}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {
        "special": True
    }
    cutting = {
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    spec = {
        "version": "1.0",
        "added_tokens": [{"id": ids[name], "content": name, **flags} for name in SPECIAL],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            **options,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "BertProcessing",
            "sep": ["[SEP]", ids["[SEP]"]],
            "cls": [CLS, ids[CLS]],
        },
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {"type": "WordPiece", **cutting, "vocab": ids},
    }
    return json.dumps(spec, ensure_ascii=False).encode()


def train_wordpiece(blocks: Iterable[str], length: int, size: int, lowercase: bool) -> bytes:
    """A model of about `size` pieces, which are those that BPE finds within words."""
    options = {"lowercase": lowercase, "strip_accents": False}
    words: dict[str, int] = collections.Counter()
    for text, count in collections.Counter(" ".join(sampled(blocks, length)).split()).items():
        for word in _WORD.findall(text.replace("Σ", "σ").lower() if lowercase else text):
            words[word] += count
    rows = [f"{word}\t{count}" for word, count in words.items()]
    merges = learn_merges(rows, size, input_format="tsv", character_coverage=1.0)
    processor = sentencepiece.SentencePieceProcessor(model_proto=merges)
    learned = processor.id_to_piece(list(range(2, len(processor))))
    pieces = [piece[1:] if piece[0] == "▁" else f"##{piece}" for piece in learned]
    letters = [piece for piece in learned if len(piece) == 1]  # Each may also start a word.
    return wordpiece_model(
        list(dict.fromkeys([*SPECIAL, *filter(None, pieces), *letters])), **options
    )
