"""Continuing prompts, for any language model."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from seqjax.data.scoring import Window
from seqjax.data.vocabulary import EOS_ID
from seqjax.decoding.loop import OPEN, Decoding, decode
from seqjax.decoding.sampling import Sampling
from seqjax.kernels import derive_step_key

READ, WRITE = 16, 128
"""Prompts are read, and tokens chosen, this many a call. So no length needs a new program."""


class Generator:
    """Each token is chosen from the distribution that scoring would give it.

    Args:
      step: a `seqjax.decoding.loop.Step`, after the parameters.
      empty: given the number of rows, the state before a text.
      window: for a model with a fixed context. When the window moves, the text is read again.
    """

    def __init__(
        self, step: Callable[..., Any], empty: Callable[[int], Any], window: Window | None = None
    ) -> None:
        self._window, self._empty = window, jax.jit(empty, static_argnums=0)
        self._read = jax.jit(lambda *inputs: step(*inputs)[1], donate_argnums=1)

        def write(params: Any, start: Decoding, size: int, choose: Sampling, *more: int) -> Any:
            seed, at, stop = more
            bound = functools.partial(step, params)
            return decode(bound, start, size, choose, derive_step_key(seed, at), stop)

        self._write = jax.jit(write, donate_argnums=1)

    def __call__(
        self,
        params: Any,
        prompts: Sequence[np.ndarray],
        length: int,
        choose: Sampling,
        seed: int = 0,
        one_line: bool = False,
    ) -> list[np.ndarray]:
        """`length` ids after each prompt, or with `one_line` those before the first line end."""
        sizes = [len(prompt) for prompt in prompts]
        end, stopped_B = max(sizes) + length, np.zeros(len(prompts), bool)
        text_BL = np.full((len(prompts), 1 + end + WRITE), OPEN, np.int32)
        for row, prompt in zip(text_BL, prompts, strict=True):
            row[: 1 + len(prompt)] = [EOS_ID, *prompt]
        # Token t is column t + 1, and is chosen once column t has been read.
        known, start, at, state = min(sizes), -1, 0, None
        while known < end and not stopped_B.all():
            if start != (start := int(self._window.start(known)) if self._window else 0):
                state, at = self._empty(len(prompts)), start
            while at + READ <= known:
                state, at = self._read(params, state, text_BL[:, at : at + READ]), at + READ
            known = min(end, at + WRITE, self._window.end(known) if self._window else end)
            given = Decoding(text_BL[:, at : at + WRITE + 1].copy(), state, stopped_B)
            more = seed, at, EOS_ID if one_line else OPEN
            tokens_BW, state, stopped = self._write(params, given, known - at, choose, *more)
            text_BL[:, at : at + WRITE + 1], stopped_B, at = tokens_BW, np.array(stopped), known
        rows = [row[1 + size :][:length] for row, size in zip(text_BL, sizes, strict=True)]
        return [row[np.cumsum(row == EOS_ID) == 0] for row in rows] if one_line else rows
