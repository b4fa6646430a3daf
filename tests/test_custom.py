import re
import shutil
from pathlib import Path

import pytest

import seqjax

pytestmark = pytest.mark.usefixtures("quick_compiles")

PAGE = (Path(__file__).parent.parent / "docs" / "extending.md").read_text("utf-8")


def test_the_manuals_model_and_head_train_and_load_only_when_trusted(tiny, tmp_path):
    file, witness = tmp_path / "mine.py", tmp_path / "ran"
    code = (
        re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
        + f"open({str(witness)!r}, 'w').close()\n"
    )
    file.write_text(code)
    settings = tiny | {"optim.learning_rate": 0.05}
    rows = seqjax.run(file, tmp_path / "sweep", settings)
    assert [row["head.name"] for row in rows] == ["full", "custom"]
    assert all(row["test/perplexity"] < row["test/unigram_perplexity"] / 2 for row in rows)

    file.write_text(code.replace("nn.tanh", "nn.relu"))
    with pytest.raises(seqjax.InputError, match="other data, starting weights or code"):
        seqjax.run(file, tmp_path / "sweep", settings)

    moved = shutil.move(tmp_path / "sweep" / "head.name=custom", tmp_path / "moved")
    file.unlink(), witness.unlink()
    with pytest.raises(seqjax.InputError, match="--trust-code"):
        seqjax.load(moved)
    assert not witness.exists()
    model = seqjax.load(moved, trust_code=True)
    assert set(model.params["head"]) == {"Dense_0", "Dense_1"}
    assert model.generate("w1", 3, seed=1).startswith("w1") and witness.exists()


def test_a_missing_class_is_named(tiny, tmp_path):
    (tmp_path / "empty.py").write_text("")
    for settings, message in [
        ({"head.custom": f"{tmp_path}/empty.py:Mine"}, "must define Mine"),
        ({}, "needs head.custom"),
    ]:
        with pytest.raises(seqjax.InputError, match=message):
            seqjax.run("lm_rnn", tmp_path / "run", tiny | {"head.name": "custom"} | settings)
