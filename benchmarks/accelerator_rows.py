"""The rows of `benchmarks.accelerator`: contestants, sizes, memory estimates and H100 targets."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from benchmarks import bert, gpt2, heads, language_model, translation, vector_epochs
from benchmarks.scheduler import Contestant, Row
from benchmarks.timing import Work
from seqjax.allocator import keep_freed_memory

EAGER, GRAPH, COMPILED = "PyTorch", "PyTorch graph", "torch.compile"


class SpeedupTarget(NamedTuple):
    """The minimum speedup of the first contestant over the fastest of those in `rival_names`."""

    minimum: float
    rival_names: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Comparison(Row):
    """A timed row whose first contestant is seqjax.

    Attributes:
      speedup_targets: the targets relative to other contestants.
      rate_unit: what the row's rate counts. Without it, the row shows the time of a step.
      rate_scale: the number of `rate_unit` in one unit of `Work`.
      rate_target: the minimum of seqjax's `rate_unit` per second.
    """

    speedup_targets: Sequence[SpeedupTarget] = ()
    rate_unit: str | None = None
    rate_scale: float = 1
    rate_target: float | None = None


def build_seqjax_work(build: Callable[[], Work]) -> Work:
    """Builds, then applies the allocator setting of `seqjax.run`, which would slow compilation."""
    work = build()
    keep_freed_memory()
    return work


def build_peer_work(build: Callable[[], Work], on_gpu: bool) -> Work:
    """Builds a peer as `build_seqjax_work` does, after checking that it has the same device."""
    from benchmarks.pytorch_steps import DEVICE, GPU

    if on_gpu != GPU:
        raise RuntimeError(f"PyTorch uses the device {DEVICE!r}, but JAX uses another")
    return build_seqjax_work(build)


@dataclasses.dataclass(frozen=True)
class RowFactory:
    """Creates the rows at a GPU's sizes, or at small sizes that test them on a CPU."""

    on_gpu: bool
    with_peers: bool

    def list_rows(self) -> list[Comparison]:
        """Returns all rows. Those that compile longest come first."""
        return [
            self._create_gpt2_row(),
            self._create_large_vocabulary_row(),
            self._create_bert_row(),
            *self._create_lstm_rows(),
            self._create_pack_row(),
            self._create_skipgram_row(),
            *self._create_head_rows(),
            self._create_translation_row(),
        ]

    def _create_gpt2_row(self) -> Comparison:
        shape = gpt2.Shape() if self.on_gpu else gpt2.Shape(1, 32, 2, 1000, 4, 32)
        contestants = [
            _create_seqjax(partial(gpt2.build_steps, shape), gigabytes=36, core_count=2),
            *self._create_peers({COMPILED: partial(gpt2.build_peer_steps, shape)}, 23, 4),
        ]
        return Comparison(
            f"GPT-2 {shape.num_layers}×{shape.width}, {shape.batch_size}×{shape.seq_len}, bfloat16",
            contestants,
            [SpeedupTarget(1, (COMPILED,))],
            rate_unit="tokens",
            rate_scale=shape.batch_size * shape.seq_len,
            rate_target=470_000,
        )

    def _create_large_vocabulary_row(self) -> Comparison:
        num_words, width = (800_000, 256) if self.on_gpu else (5000, 32)
        build = partial(language_model.training_steps, num_words, size=2)
        settings = {"model.hidden_size": width, "train.batch_size": 32, "train.seq_len": 32}
        sampled = partial(build, settings | {"head.name": "importance"})
        full = partial(build, settings | {"head.name": "full"}, accelerator_size=8)
        return Comparison(
            f"Sampled against full: whole step, {num_words:,} words",
            [_create_seqjax(sampled, 12), _create_seqjax(full, 22, name="seqjax `full`")],
            [SpeedupTarget(10, ("seqjax `full`",))],
        )

    def _create_lstm_rows(self) -> Iterator[Comparison]:
        for width, dtype in (200, "float32"), (650, "float32"), (650, "bfloat16"):
            sizes = (width, 10_000, 20, 35) if self.on_gpu else (width // 10, 1000, 4, 8)
            shape = "lstm", 2, *sizes
            contestants = [
                _create_seqjax(partial(language_model.ours, *shape, dtype=dtype), 2),
                *self._create_eager_and_graph(partial(language_model.theirs, *shape, dtype=dtype)),
            ]
            targets = [SpeedupTarget(2, (EAGER,)), SpeedupTarget(1, (GRAPH,))]
            yield Comparison(f"{language_model.title(shape)}, {dtype}", contestants, targets)

    def _create_pack_row(self) -> Comparison:
        shape = ("lstm", 1, 128, 10_000, 32, 32) if self.on_gpu else ("lstm", 1, 32, 1000, 4, 8)
        pack = 32 if self.on_gpu else 4
        contestants = [
            _create_seqjax(partial(language_model.ours, *shape, pack=pack), 8),
            *self._create_eager_and_graph(partial(language_model.theirs, *shape)),
        ]
        return Comparison(
            f"{pack} packed points, per point: {language_model.title(shape)}",
            contestants,
            [SpeedupTarget(5, (EAGER,)), SpeedupTarget(5, (GRAPH,))],
        )

    def _create_skipgram_row(self) -> Comparison:
        num_words, token_count = (100_000, 30_000_000) if self.on_gpu else (5000, 200_000)
        build = partial(vector_epochs.build_epochs, "skipgram", num_words, token_count)
        settings = vector_epochs.read_settings("skipgram", self.on_gpu)
        batch_shape = f"{settings['train.batch_size']}×{settings['train.seq_len']}"
        return Comparison(
            f"Skip-gram, {num_words:,} words, {batch_shape}, epochs of {token_count:,} tokens",
            [_create_seqjax(build, 4)],
            rate_unit="words",
            rate_target=100_000_000,
        )

    def _create_head_rows(self) -> Iterator[Comparison]:
        num_words = 100_000 if self.on_gpu else 5000
        for name in heads.NAMES:
            gigabytes = 3 if name in ("full", "class", "adaptive") else 1.5
            contestants = [
                _create_seqjax(partial(heads.ours, name, num_words), gigabytes),
                *self._create_eager_and_graph(partial(heads.theirs, name, num_words), gigabytes),
            ]
            title = f"Head `{name}`, {num_words:,} words"
            yield Comparison(title, contestants, [SpeedupTarget(2, (EAGER, GRAPH))])

    def _create_translation_row(self) -> Comparison:
        arguments = "translate_transformer", 14, 512 if self.on_gpu else 8
        title = f"Translator, batches of {arguments[-1]} pairs"
        return self._create_token_row(title, translation.ours, translation.theirs, arguments, 3)

    def _create_bert_row(self) -> Comparison:
        layers, width, batch_size = (12, 768, 64) if self.on_gpu else (1, 64, 2)
        title = f"BERT {layers}×{width} pretraining, {batch_size}×{bert.SEQ_LEN}"
        arguments = "pretraining", layers, width, batch_size, 0
        return self._create_token_row(title, bert.ours, bert.theirs, arguments, 9)

    def _create_token_row(
        self,
        title: str,
        build: Callable[..., Work],
        build_peer: Callable[..., Work],
        arguments: tuple[object, ...],
        gigabytes: float,
    ) -> Comparison:
        options = {"dtype": "bfloat16", "attention_dropout": False}
        contestants = [
            _create_seqjax(partial(build, *arguments, **options), gigabytes),
            *self._create_eager_and_graph(partial(build_peer, *arguments, **options), gigabytes),
        ]
        return Comparison(f"{title}, bfloat16", contestants, rate_unit="tokens", rate_scale=1000)

    def _create_eager_and_graph(
        self, build: Callable[..., Work], gigabytes: float = 1.2
    ) -> list[Contestant]:
        return self._create_peers({EAGER: build, GRAPH: partial(build, graphed=True)}, gigabytes)

    def _create_peers(
        self, builders: dict[str, Callable[[], Work]], gigabytes: float, core_count: int = 1
    ) -> list[Contestant]:
        if not self.with_peers:
            return []
        environment = {"JAX_PLATFORMS": "cpu", "TORCHINDUCTOR_COMPILE_THREADS": str(core_count)}
        return [
            Contestant(
                name,
                partial(build_peer_work, build, self.on_gpu),
                gigabytes,
                core_count,
                environment,
            )
            for name, build in builders.items()
        ]


def _create_seqjax(
    build: Callable[[], Work], gigabytes: float, core_count: int = 1, name: str = "seqjax"
) -> Contestant:
    return Contestant(name, partial(build_seqjax_work, build), gigabytes, core_count)
