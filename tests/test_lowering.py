"""The training step of every shipped experiment lowers for CUDA and TPU. Needs no plugin."""

import jax
import pytest

import seqjax
from seqjax import kernels, schema
from seqjax.launcher import check_points
from seqjax.plan import make_plan, shipped
from seqjax.sizing import SizeSelector
from seqjax.tasks.registry import Tasks
from seqjax.training.engine import build_dispatch
from seqjax.training.placement import Placement
from seqjax.training.step import Recipe

TRAINED_EXPERIMENTS = [
    name for name in shipped() if seqjax.experiment(name).model.name not in schema.COUNTED_MODELS
]


@pytest.fixture(scope="module")
def corpus_file(text_file, tmp_path_factory):
    """Documents that fill a batch of any experiment."""
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text((text_file.read_text().replace("\n", " .\n") + "\n") * 20)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("name", TRAINED_EXPERIMENTS)
def test_training_step_lowers(name, platform, corpus_file):
    experiment, tasks = seqjax.experiment(name), Tasks()
    if experiment.model.name not in schema.EXAMPLE_MODELS:
        experiment.data.train = str(corpus_file)
    selector = SizeSelector(make_plan(experiment, {}))
    sized = selector.select(True, lambda points: check_points(points, tasks, 1))
    assert not (sized.record and sized.record.fallback_reason)
    functions = {(tasks(point.config), Recipe.of([point.config])) for point in sized.points}
    for task, recipe in functions:
        with kernels.select_implementation("auto", platform):
            dispatch = build_dispatch(task, recipe, Placement(), recipe.micro_batches)
            export = jax.export.export(dispatch.advance, platforms=[platform])
            exported = export(dispatch.plain, dispatch.example, 0, 0)
            jaxpr = dispatch.advance.trace(dispatch.plain, dispatch.example, 0, 0).jaxpr
        assert exported.platforms == (platform,)
        assert "optimization_barrier" not in exported.mlir_module()
        assert str(jaxpr).count(" while[") == 1  # The loop over steps. A static loop is a `scan`.
