"""The manual and the ready files, held against the code."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from helpers import SMALL, cli, sets

from blindtune import limits
from blindtune.api.running import plan
from blindtune.config import schema
from blindtune.config.loader import Request, input_paths, load
from blindtune.config.mode import all_modes
from blindtune.config.parsing import flatten, validate
from blindtune.maps.settings import HDBSCAN_SETTINGS, UMAP_SETTINGS
from blindtune.modes.cluster.search.scoring import DIRECTIONS
from blindtune.modes.embedding.target import RISING
from blindtune.modes.pipeline.pulsar import qc
from blindtune.modes.pipeline.spec import Columns
from blindtune.objective import Objective
from blindtune.space import Parameter

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OWN = [kind for mode in all_modes().values() for kind in mode.sections]
SECTIONS = {f"`[{kind.key()}]`": kind for kind in (schema.Optimize, schema.Search, schema.Walk, *OWN)} | {
    "`[pipeline.columns]`": Columns,
    "`[parameters.NAME]`": Parameter,
    "Keys of the objective": Objective,
    "`[folds]`": schema.Folds,
}


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("block", [block for page in PAGES for block in blocks(page, "toml")], ids=lambda b: b[:20])
def test_every_toml_block_loads(block, tmp_path):
    content = tomllib.loads(block)
    if "weights" in content:
        assert validate(Objective, content, "docs")
    elif content.keys() == {"folds"}:
        assert validate(schema.FoldFile, content, "docs")
    else:
        (tmp_path / "run.toml").write_text(block)
        for key, name in flatten(content):
            if key in input_paths():
                ready = ROOT / "configs/pipeline" / name
                (tmp_path / name).write_bytes(ready.read_bytes() if ready.exists() else b"")
        assert load(Request(tmp_path / "run.toml"))


@pytest.mark.parametrize("heading", SECTIONS)
def test_the_reference_has_every_key_with_its_default(heading):
    (page,) = (page for page in PAGES if f"# {heading}\n" in text(page))
    section = text(page).split(f"# {heading}\n")[1].split("\n#")[0]
    rows = re.findall(r"^\| (`.*?) \| (.*?) \|", section, re.MULTILINE)
    documented = {key: default for keys, default in rows for key in re.findall(r"`(\w+)`", keys)}
    assert documented.keys() == SECTIONS[heading].model_fields.keys()
    for key, field in SECTIONS[heading].model_fields.items():
        if field.is_required() or field.default is None:
            assert documented[key] == ("required" if field.is_required() else "-"), key
        else:
            default = {} if isinstance(field.default, schema.Section) else field.default
            assert tomllib.loads(f"v = {documented[key].strip('`')}")["v"] == default, key


def test_every_setting_metric_and_limit_is_documented():
    assert [name for name in UMAP_SETTINGS | HDBSCAN_SETTINGS if f"`{name}`" not in text("docs/config.md")] == []
    assert [
        name for name in (*qc.DIRECTIONS, *DIRECTIONS, *RISING) if f"`{name}`" not in "".join(map(text, PAGES))
    ] == []
    stated = re.findall(r"\| ([\d,]+) \|", text("docs/limits.md"))
    assert sorted(stated) == sorted(
        f"{value:,}" for name, value in vars(limits).items() if name[:4] in ("MIN_", "MAX_")
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]


@pytest.mark.parametrize("run", sorted(ROOT.glob("configs/*/run.toml")), ids=lambda run: run.parent.name)
def test_the_ready_files_pass_every_check(run):
    assert plan(run).rehearse(fresh=True)[-1].startswith(("Fits: up to", "Runs of the program"))


def test_the_quick_start_runs(tmp_path):
    from helpers import blobs

    blobs(90)[0].assign(name=[f"r{n}" for n in range(90)]).to_csv(tmp_path / "table.csv", index=False)
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines() if line.startswith("blindtune")]
    assert len(lines) >= 4
    for line in lines:
        arguments = shlex.split(line, comments=True)[1:]
        cli(*arguments, *(sets(SMALL) if arguments[0] == "run" else []), cwd=tmp_path)


def test_the_api_example_runs(tmp_path, monkeypatch, inline, no_figures, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/api.md", "python")[0], {})
    assert 0.3 < float(capsys.readouterr().out.split()[-1]) < 1
