"""The peers of `benchmarks.translation`."""

import tempfile
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.examples import by_length
from benchmarks.pytorch_steps import build_token_steps, on_device, padded
from benchmarks.timing import Work

WIDTH, LAYERS, HEADS, WIDER, END = 256, 3, 4, 512, 1


class _Transformer(nn.Module):
    def __init__(self, attention_dropout: bool) -> None:
        super().__init__()
        self.stack = nn.Transformer(
            WIDTH, HEADS, LAYERS, LAYERS, WIDER, 0.2, "gelu", batch_first=True, norm_first=True
        )
        for layer in (*self.stack.encoder.layers, *self.stack.decoder.layers):
            layer.dropout = nn.Identity()  # Ours has none inside its feed-forward part.
        for module in self.stack.modules():
            if isinstance(module, nn.MultiheadAttention) and not attention_dropout:
                module.dropout = 0.0
        self.positions = torch.randn(512, WIDTH)

    def forward(self, x: Tensor, padding: Tensor, y: Tensor) -> Tensor:
        x, y = (F.dropout(z * WIDTH**0.5 + self.positions[: z.shape[1]], 0.2) for z in (x, y))
        causal = nn.Transformer.generate_square_subsequent_mask(y.shape[1], y.device)
        masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
        return self.stack(x, y, tgt_mask=causal, tgt_is_causal=True, **masks)


class _RNN(nn.Module):
    """Its encoder reads the little padding that there is: packing would make it slower."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.LSTM(WIDTH, WIDTH, batch_first=True, bidirectional=True)
        self.decoder = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.bridge, self.keys = nn.Linear(2 * WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.output, self.drop = nn.Linear(3 * WIDTH, WIDTH), nn.Dropout(0.25)

    def forward(self, x: Tensor, padding: Tensor, y: Tensor) -> Tensor:
        x, (last, _) = self.encoder(self.drop(x))
        x, start = self.drop(x), self.bridge(torch.cat(list(last), 1))[None].chunk(2, 2)
        y = self.drop(self.decoder(self.drop(y), tuple(z.contiguous() for z in start))[0])
        scores = (y @ self.keys(x).mT * WIDTH**-0.5).masked_fill(padding[:, None], -1e30)
        return self.drop(self.output(torch.cat([y, scores.softmax(-1) @ x], 2)).tanh())


@on_device
def training(
    name: str,
    sources: list[np.ndarray],
    targets: list[np.ndarray],
    words: int,
    size: int,
    dtype: str,
    attention_dropout: bool,
    graphed: bool,
) -> Work:
    """Tied output weights, label smoothing, clipping and AdamW. No padding reaches the softmax."""
    body = _RNN() if name == "translate_rnn" else _Transformer(attention_dropout)
    tables, bias = [nn.Embedding(words, WIDTH) for _ in range(2)], nn.Parameter(torch.zeros(words))
    for table in tables:
        nn.init.uniform_(table.weight, -0.1, 0.1)
    lengths = ((len(a), len(b)) for a, b in zip(sources, targets, strict=True))
    pairs = [
        [padded([[*side[n], END] for n in some]) for side in (sources, targets)]
        for some in by_length(lengths, size)
    ]
    batches = [(x, y, y.flatten().nonzero()[:, 0]) for x, y in pairs]
    token_counts = [int((x > 0).sum() + (y > 0).sum()) for x, y in pairs]

    def compute_loss(x: Tensor, y: Tensor, positions: Tensor) -> Tensor:
        hidden = body(tables[0](x), x == 0, tables[1](y.roll(1, 1))).flatten(0, 1)
        logits = F.linear(hidden.index_select(0, positions), tables[1].weight, bias)
        return F.cross_entropy(logits, y.flatten()[positions], label_smoothing=0.1)

    params = [bias, *body.parameters(), *(table.weight for table in tables)]
    return build_token_steps(compute_loss, params, batches, token_counts, 3, dtype, graphed)


def _sorted_batches(sources: list[np.ndarray]) -> list[list[list[int]]]:
    return [
        [[*sources[n].tolist(), END] for n in some] for some in by_length(map(len, sources), 32)
    ]


@on_device
def generate(sources: list[np.ndarray], words: int, beam: int) -> Work:
    """M2M100 is the pre-norm encoder-decoder with sinusoids."""
    from transformers import M2M100Config, M2M100ForConditionalGeneration

    sizes = {"layers": LAYERS, "attention_heads": HEADS, "ffn_dim": WIDER}
    shape = {
        f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()
    }
    ids = {"pad_token_id": 0, "eos_token_id": END, "decoder_start_token_id": END}
    model = M2M100ForConditionalGeneration(
        M2M100Config(vocab_size=words, d_model=WIDTH, activation_function="gelu", **shape, **ids)
    ).eval()
    batches = list(map(padded, _sorted_batches(sources)))

    @torch.inference_mode()
    def work() -> int:
        for x in batches:
            steps = dict.fromkeys(("min_new_tokens", "max_new_tokens"), x.shape[1] + 10)
            model.generate(x, attention_mask=x > 0, num_beams=beam, **steps).cpu()
        return len(sources)

    return work


def ctranslate2(sources: list[np.ndarray], words: int, beam: int) -> Work:
    import ctranslate2 as ct2

    def fill(layer: Any, *shape: int) -> None:
        layer.weight = np.random.default_rng(0).normal(0, 0.02, shape).astype(np.float32)

    def fill_part(part: Any, linears: Any, shapes: Any) -> None:
        part.layer_norm.gamma, part.layer_norm.beta = np.ones((2, WIDTH), np.float32)
        for linear, shape in zip(linears, shapes, strict=True):
            fill(linear, *shape)
            linear.bias = np.zeros(shape[0], np.float32)

    spec = ct2.specs.TransformerSpec.from_config(
        LAYERS, HEADS, activation=ct2.specs.Activation.GELU
    )
    for stack in spec.encoder, spec.decoder:
        fill_part(stack, (), ())
        for layer in stack.layer:
            fill_part(
                layer.self_attention,
                layer.self_attention.linear,
                [(n * WIDTH, WIDTH) for n in (3, 1)],
            )
            fill_part(
                layer.ffn,
                (layer.ffn.linear_0, layer.ffn.linear_1),
                [(WIDER, WIDTH), (WIDTH, WIDER)],
            )
            if stack is spec.decoder:
                fill_part(
                    layer.attention, layer.attention.linear, [(n * WIDTH, WIDTH) for n in (1, 2, 1)]
                )
    for table in spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection:
        fill(table, words, WIDTH)
    names = ["<s>", "</s>", "<unk>", *map(str, range(3, words))]
    spec.register_source_vocabulary(names)
    spec.register_target_vocabulary(names)
    spec.validate()
    spec.optimize()
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        translator = ct2.Translator(folder, "auto", intra_threads=torch.get_num_threads())
    batches = [[[names[n] for n in ids] for ids in batch] for batch in _sorted_batches(sources)]

    def work() -> int:
        for batch in batches:
            steps = dict.fromkeys(
                ("min_decoding_length", "max_decoding_length"), max(map(len, batch)) + 10
            )
            translator.translate_batch(batch, beam_size=beam, **steps)
        return len(sources)

    return work
