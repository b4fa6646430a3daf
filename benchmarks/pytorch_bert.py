"""The peers of `benchmarks.bert`, on the models of `transformers`."""

import math

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.examples import by_length
from benchmarks.pytorch_steps import GPU, build_token_steps, compiled, on_device, padded
from benchmarks.timing import Work

MASK_PROBABILITY, BATCH_SIZE = 0.15, 32


def build_config(layers: int, width: int, attention_dropout: bool) -> transformers.BertConfig:
    """Returns BERT's configuration with attention heads of size 64 and a dropout rate of 0.1.

    On a GPU the vocabulary is padded from 30,522 to a multiple of 128.
    """
    return transformers.BertConfig(
        vocab_size=30_592 if GPU else 30_522,
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
        attention_probs_dropout_prob=0.1 if attention_dropout else 0.0,
    )


@on_device
def build_pretraining(
    config: transformers.BertConfig,
    texts: list[list[int]],
    batch_shape: tuple[int, int],
    dtype: str,
    graphed: bool,
) -> Work:
    """Returns pretraining steps on batches without padding.

    On a CPU this is the model's own forward pass, which scores every position. On a GPU, and with
    `graphed`, only the masked positions are scored, no attention mask is built, and the blocks are
    compiled. All blocks share one compilation.
    """
    model = transformers.BertForPreTraining(config)
    ids = torch.tensor(np.resize(np.concatenate(texts), (8, *batch_shape)))
    blocks = [compiled(block) for block in model.bert.encoder.layer]

    def compute_default_loss(ids_BT: Tensor, labels_BT: Tensor) -> Tensor:
        return model(ids_BT, labels=labels_BT, next_sentence_label=ids_BT[:, 1] % 2).loss

    def compute_gathered_loss(ids_BT: Tensor, positions_BE: Tensor) -> Tensor:
        hidden_BTD = model.bert.embeddings(ids_BT)
        for block in blocks:
            hidden_BTD = block(hidden_BTD)
        masked_BED = hidden_BTD.gather(
            1, positions_BE[..., None].expand(-1, -1, config.hidden_size)
        )
        logits_BEV, logits_B2 = model.cls(masked_BED, model.bert.pooler(hidden_BTD))
        targets_BE = ids_BT.gather(1, positions_BE)
        loss = F.cross_entropy(logits_BEV.flatten(0, 1), targets_BE.flatten())
        return loss + F.cross_entropy(logits_B2, ids_BT[:, 1] % 2)

    if GPU or graphed:
        masked_count = math.ceil(MASK_PROBABILITY * batch_shape[1])
        compute_loss = compute_gathered_loss
        batches = [(x, torch.rand(x.shape).argsort()[:, :masked_count].contiguous()) for x in ids]
    else:
        compute_loss = compute_default_loss
        batches = [(x, x.where(torch.rand(x.shape) < MASK_PROBABILITY, -100)) for x in ids]
    params, token_counts = list(model.parameters()), [x.numel() for x in ids]
    return build_token_steps(compute_loss, params, batches, token_counts, 1, dtype, graphed)


def _build_classifier(
    config: transformers.BertConfig, texts: list[list[int]]
) -> tuple[nn.Module, list[Tensor]]:
    groups = by_length(map(len, texts), BATCH_SIZE)
    batches = [padded([texts[index] for index in group]) for group in groups]
    return transformers.BertForSequenceClassification(config), batches


@on_device
def build_fine_tuning(
    config: transformers.BertConfig, texts: list[list[int]], cpu_step_count: int, dtype: str
) -> Work:
    """Returns fine-tuning steps on batches of texts of similar length."""
    model, batches = _build_classifier(config, texts)
    return build_token_steps(
        lambda x: model(x, x > 0, labels=x[:, 1] % 2).loss,
        list(model.parameters()),
        [(x,) for x in batches],
        [int((x > 0).sum()) for x in batches],
        cpu_step_count,
        dtype,
    )


@on_device
def build_prediction(config: transformers.BertConfig, texts: list[list[int]]) -> Work:
    """Returns work that classifies all texts, counted in thousands of tokens."""
    model, batches = _build_classifier(config, texts)
    model.eval()

    @torch.inference_mode()
    def work() -> float:
        torch.cat([model(x, x > 0).logits for x in batches]).cpu()
        return sum(map(len, texts)) / 1e3

    return work
