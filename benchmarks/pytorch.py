"""The peers of `benchmarks.language_model` and `benchmarks.transformer`."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.pytorch_steps import (
    GPU,
    apply_gradients,
    autocast,
    compiled,
    on_device,
    repeat_step,
)
from benchmarks.timing import Work, zipf_ids


@on_device
def language_model_step(
    cell: str,
    num_layers: int,
    width: int,
    num_words: int,
    batch_size: int,
    seq_len: int,
    dtype: str,
    graphed: bool = False,
) -> Work:
    """A whole step with the full softmax, a carried state, clipping and SGD.

    On a GPU the recurrent layers are cuDNN's, and the softmax is compiled. With `graphed`, the
    whole step is one CUDA graph.
    """
    if dtype == "bfloat16" and not GPU and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        torch.backends.mkldnn.enabled = False  # Autocast would select a kernel that fails here.
    embedding, output = nn.Embedding(num_words, width), nn.Linear(width, num_words)
    layers = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}[cell](width, width, num_layers)
    params = [*embedding.parameters(), *layers.parameters(), *output.parameters()]
    optimizer = torch.optim.SGD(params, 1.0, fused=True)
    batches = [(ids,) for ids in torch.tensor(zipf_ids(num_words, 64, seq_len + 1, batch_size))]
    head_loss = compiled(lambda h, y: F.cross_entropy(output(h).flatten(0, 1), y.flatten()))
    is_lstm = cell == "lstm"
    states = [torch.zeros(num_layers, batch_size, width) for _ in range(2 if is_lstm else 1)]

    def run_step(ids: Tensor) -> Tensor:
        with autocast(dtype):
            hidden, final = layers(embedding(ids[:-1]), tuple(states) if is_lstm else states[0])
            loss = head_loss(hidden, ids[1:])
        loss = apply_gradients(loss, optimizer, 0.25)
        for index, state in enumerate(final if is_lstm else [final]):
            states[index] = states[index].copy_(state.detach()) if graphed else state.detach()
        return loss

    return repeat_step(run_step, batches, graphed=graphed)


@on_device
def transformer_step(
    num_layers: int, width: int, num_words: int, batch_size: int, seq_len: int, dtype: str
) -> Work:
    """A whole step of a pre-norm causal Transformer: dropout 0.1, full softmax, clipping, AdamW."""
    embedding, output = nn.Embedding(num_words, width), nn.Linear(width, num_words)
    positions = nn.Parameter(0.02 * torch.randn(seq_len, width))
    layer = nn.TransformerEncoderLayer(
        width, 4, 4 * width, 0.1, "gelu", batch_first=True, norm_first=True
    )
    layer.dropout = nn.Identity()  # GPT has none inside its feed-forward part.
    stack = nn.TransformerEncoder(layer, num_layers, nn.LayerNorm(width), False)
    params = [positions, *embedding.parameters(), *stack.parameters(), *output.parameters()]
    optimizer = torch.optim.AdamW(params, 1e-3, fused=True)
    batches = [(ids,) for ids in torch.tensor(zipf_ids(num_words, 64, batch_size, seq_len + 1))]
    mask = nn.Transformer.generate_square_subsequent_mask(seq_len)

    @compiled
    def loss_of(ids: Tensor) -> Tensor:
        hidden = stack(F.dropout(embedding(ids[:, :-1]) + positions, 0.1), mask, is_causal=True)
        return F.cross_entropy(output(hidden).flatten(0, 1), ids[:, 1:].flatten())

    def run_step(ids: Tensor) -> Tensor:
        with autocast(dtype):
            loss = loss_of(ids)
        return apply_gradients(loss, optimizer, 0.25)

    return repeat_step(run_step, batches)


@on_device
def generation(
    num_layers: int, width: int, num_words: int, batch_size: int, seq_len: int, sample: bool
) -> Work:
    """Hugging Face's `generate` on GPT-2, from a prompt of 16 tokens to a full context."""
    from transformers import GPT2Config, GPT2LMHeadModel

    shape = {"n_layer": num_layers, "n_embd": width, "n_head": 4, "n_positions": seq_len}
    ends = {"bos_token_id": None, "eos_token_id": None}
    config = GPT2Config(vocab_size=num_words, activation_function="gelu", **shape, **ends)
    model = GPT2LMHeadModel(config).eval()
    prompts = torch.tensor(zipf_ids(num_words, batch_size, 16))
    options = {"do_sample": True, "top_k": 50, "top_p": 0.9} if sample else {"do_sample": False}

    def work() -> int:
        with torch.inference_mode():
            ids = model.generate(
                prompts, attention_mask=torch.ones_like(prompts), max_length=seq_len, **options
            )
        return ids.cpu().shape[1] - 16

    return work
