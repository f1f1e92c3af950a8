import itertools
import os
from pathlib import Path

import pytest
from helpers import SMALL
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

import blindtune
from blindtune.reporting.drawing import Rendered
from blindtune.workers.inline import InlineWorkers
from blindtune.workers.local import ONE_THREAD

os.environ.update(ONE_THREAD)
threadpool_limits(1)  # for what was loaded before
settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=150, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def inline(monkeypatch):
    monkeypatch.setattr(
        "blindtune.api.execution.LocalWorkers", lambda _, supplies, *__: InlineWorkers(supplies.context)
    )
    monkeypatch.setattr("blindtune.api.execution.Template.start", lambda *_: None)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("blindtune.reporting.painting.render", lambda picture: Rendered(b"", b""))


@pytest.fixture
def study(inline, no_figures, tmp_path):
    """Runs a small study of a table, each in a new folder."""
    numbers = itertools.count()

    def run(source, settings=None, **options):
        base = SMALL if options.get("mode", "cluster") == "cluster" else {"embedding.epochs": 30}
        out = options.pop("out", None) or tmp_path / f"{next(numbers)}" / "study"
        return blindtune.run(source, out, settings=base | (settings or {}), **options)

    return run


@pytest.fixture
def shared():
    folder = Path(os.environ.get("BLINDTUNE_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "pulsar").is_dir():
        pytest.skip(f"no outside data in {folder}; set BLINDTUNE_DATA")
    return folder
