"""Each head alone beside PyTorch: forward, backward and Adam on 1,024 targets of width 256.

python -m benchmarks.heads [--words 10000 100000] [--heads full nce]
"""

import argparse
import itertools
from functools import partial
from typing import Any

import numpy as np

from benchmarks.timing import HEADER, Work, compare, zipf_counts, zipf_ids

NAMES = ("full", "class", "huffman", "adaptive", "importance", "nce", "negative")
WIDTH, TARGETS, SAMPLES = 256, 1024, 512


def options(name: str, num_words: int) -> dict[str, Any]:
    """The settings that both contestants get."""
    if name == "adaptive":
        return {"cutoffs": (num_words // 50 + 1000, num_words // 5 + 2000), "shrink": 4.0}
    return {"num_samples": SAMPLES} if name in ("importance", "nce", "negative") else {}


def ours(name: str, num_words: int) -> Work:
    """Steps of a seqjax head, through the row updates and the optimizer that training uses."""
    import jax
    import jax.numpy as jnp

    from seqjax.heads import HEADS
    from seqjax.training import rows
    from seqjax.training.optimizer import Optimizer, Rates

    head = HEADS[name](zipf_counts(num_words), WIDTH, **options(name, num_words))
    optimizer, key = Optimizer("adamw"), jax.random.key(0)
    hidden = 0.1 * jax.random.normal(key, (TARGETS, WIDTH))
    cpu_steps = 1 if name == "full" else 16
    steps = cpu_steps if jax.default_backend() == "cpu" else 64
    batches = itertools.cycle(jnp.asarray(zipf_ids(num_words, 64 // steps, steps, TARGETS)))
    params = jax.jit(partial(head.init, method="loss"))(key, hidden, next(batches)[0])["params"]

    def step(state: Any, targets: jax.Array) -> tuple[Any, jax.Array]:
        params, moments, hidden, key = state
        key, noise_key = jax.random.split(key)

        def apply(variables: Any, mutable: str) -> Any:
            params = dict(variables["params"])
            (total, weight), reads = head.apply(
                {**variables, "params": params},
                params.pop("hidden"),
                targets,
                method="loss",
                rngs={"noise": noise_key},
                mutable=mutable,
            )
            return (total / weight, None), reads

        loss, _, gradients = rows.value_and_gradients(apply, {**params, "hidden": hidden})
        hidden -= gradients.pop(("hidden",))  # Used, or the compiler would not compute it.
        return (*optimizer.update(params, moments, gradients, Rates(1e-3)), hidden, key), loss

    run = jax.jit(partial(jax.lax.scan, step), donate_argnums=0)
    state = params, optimizer.init(params), hidden, key

    def work() -> int:
        nonlocal state
        state, losses = run(state, next(batches))
        assert np.isfinite(losses).all()
        return steps

    return work


def theirs(name: str, num_words: int, graphed: bool = False) -> Work:
    """Steps of the same head in PyTorch."""
    from benchmarks.pytorch_heads import build_head_steps

    settings = options(name, num_words)
    if name == "huffman":
        from seqjax.heads.trees import build_tree

        settings["branches"] = build_tree(zipf_counts(num_words), "frequency", None).branches()
    return build_head_steps(name, num_words, WIDTH, TARGETS, graphed, **settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--heads", nargs="+", choices=NAMES, default=NAMES)
    args = parser.parse_args()
    print(HEADER)
    for num_words, name in itertools.product(args.words, args.heads):
        title = f"`{name}`, {num_words:,} words"
        compare(title, partial(ours, name, num_words), partial(theirs, name, num_words))


if __name__ == "__main__":
    main()
