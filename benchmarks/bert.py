"""BERT's pretraining and fine-tuning steps, and batch prediction, beside `transformers`.

python -m benchmarks.bert [--only WORD]

A figure is the time of 1,000 real tokens. The peer's batches hold texts of like length.
"""

import argparse
from functools import partial

from benchmarks import examples
from benchmarks.timing import HEADER, Work, compare

WORDS, TEXTS, MEAN = 30_522, 8000, 20
# layers, width, the pretraining batch's rows, the texts that are predicted
SMALL, BASE = (2, 128, 32, 2000), (12, 768, 4, 96)
SEQ_LEN = 128


def ours(
    job: str,
    layers: int,
    width: int,
    rows: int,
    predicted: int,
    dtype: str = "float32",
    attention_dropout: bool = True,
) -> Work:
    texts = list(map(examples.text, examples.sentences(TEXTS, WORDS, MEAN)))
    settings = {
        "model.num_layers": layers,
        "model.hidden_size": width,
        "model.num_heads": width // 64,
    }
    settings |= {"model.dropout": 0.1, "train.seq_len": SEQ_LEN}
    settings |= examples.build_precision_settings(dtype, attention_dropout)
    if job == "pretraining":
        lines = (text + "\n" * (n % 100 == 99) for n, text in enumerate(texts))
        settings["train.batch_size"] = rows
        return examples.training("bert_pretrain", lines, settings, 2, accelerator_size=8)
    lines = (f"{text}\t{n % 2}" for n, text in enumerate(texts))
    if job == "fine-tuning":
        return examples.training("bert_finetune", lines, settings, 16 if width < 256 else 2)
    task, engine = examples.prepared("bert_finetune", lines, settings)
    params, inputs = engine.params(0), [[text] for text in texts[:predicted]]

    def work() -> float:
        framed = task.use.frame(inputs)
        task.use.log_probs(params, framed)
        return len(framed.ids.values) / 1e3

    return work


def theirs(
    job: str,
    layers: int,
    width: int,
    rows: int,
    predicted: int,
    dtype: str = "float32",
    attention_dropout: bool = True,
    graphed: bool = False,
) -> Work:
    from benchmarks import pytorch_bert

    config = pytorch_bert.build_config(layers, width, attention_dropout)
    texts = [[1, *ids, 2] for ids in examples.sentences(TEXTS, WORDS, MEAN)]
    if job == "pretraining":
        return pytorch_bert.build_pretraining(config, texts, (rows, SEQ_LEN), dtype, graphed)
    if job == "fine-tuning":
        return pytorch_bert.build_fine_tuning(config, texts, 16 if width < 256 else 2, dtype)
    return pytorch_bert.build_prediction(config, texts[:predicted])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time only the rows whose title holds this")
    only = parser.parse_args().only
    print(HEADER)
    for shape in SMALL, BASE:
        for job in "pretraining", "fine-tuning", "prediction":
            if only in (title := f"BERT {shape[0]}×{shape[1]}, {job}"):
                compare(
                    title,
                    partial(ours, job, *shape),
                    partial(theirs, job, *shape),
                    rounds=7 if shape == SMALL else 3,
                )


if __name__ == "__main__":
    main()
