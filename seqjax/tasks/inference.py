"""Running a module outside training."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import flax.linen as nn
import jax


def exactly(module: nn.Module, method: str) -> Callable[..., Any]:
    """A method as a compiled function of the parameters, in full precision on any device."""

    def apply(params: Any, *inputs: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return module.apply({"params": params}, *inputs, method=method)

    return jax.jit(apply)


def each(function: Callable[..., Any], batches: Iterable[Any]) -> list[tuple[Any, Any]]:
    """Each batch with its result, on the host. Two run at once, since one leaves cores idle."""
    batches = list(batches)  # Making them meanwhile would hold up the threads' calls.
    with ThreadPoolExecutor(2) as pool:
        try:
            return list(pool.map(lambda batch: (batch, jax.device_get(function(batch))), batches))
        finally:
            pool.shutdown(cancel_futures=True)
