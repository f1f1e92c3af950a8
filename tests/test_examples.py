import re
from pathlib import Path

import pytest
from sklearn.metrics import adjusted_rand_score

PAGE = (Path(__file__).parents[1] / "docs/examples.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"^## (.*?)\n.*?^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("title", EXAMPLES)
def test_an_example_finds_its_groups(title, tmp_path, monkeypatch, inline, no_figures):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[title], names := {})
    least = 0.7 if title == "A star field" else 0.9  # field stars beside a cluster may join it
    assert adjusted_rand_score(names["found"], names["truth"]) > least
