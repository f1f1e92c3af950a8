import re
from pathlib import Path

import pytest
from sklearn.metrics import adjusted_rand_score

PAGE = (Path(__file__).parents[1] / "docs/examples.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"^## (.*?)\n.*?^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("title", EXAMPLES)
@pytest.mark.slow
def test_an_example_finds_its_groups(title, tmp_path, monkeypatch, inline, no_figures):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[title], names := {})
    found, truth = names["found"].to_numpy(int), names["truth"]
    assert adjusted_rand_score(found[truth >= 0], truth[truth >= 0]) > 0.9 and (found[truth >= 0] >= 0).mean() > 0.9
    assert (found[truth < 0] < 0).sum() >= 0.98 * (truth < 0).sum()
