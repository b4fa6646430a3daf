import re
from pathlib import Path

import pytest

from seqjax.config import DEFAULTS
from seqjax.plan import OPTIONS

DOCS = sorted((Path(__file__).parent.parent / "docs").glob("*.md"))


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def test_every_key_is_in_the_manual():
    text = "".join(page.read_text("utf-8") for page in DOCS)
    assert [key for key in DEFAULTS | OPTIONS if f"`{key}" not in text] == []


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, DOCS)), ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in examples(page):
        names = {"__name__": __name__}
        exec(code, names)
        if "get_config" in names:
            assert names["get_config"]().sweep
