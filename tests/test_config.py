import contextlib

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from blindtune.api.running import plan
from blindtune.config import schema
from blindtune.config.loader import Request, load, parse_space
from blindtune.config.mode import all_modes
from blindtune.config.parsing import parse_assignment
from blindtune.errors import InputError
from blindtune.registry import MODES
from blindtune.space import Parameter, identity

RUN = '[data]\nexample = "iris"\n[optimize]\n'
GATED = '[parameters.{}]\ntype = "bool"\ndepends_on = "{}"\n'


@pytest.mark.parametrize(
    ("part", "text", "message"),
    [
        ("run", "n_trails = 3", r"run.toml: optimize.n_trails: unknown key. Did you mean 'n_trials'\?"),
        ("run", "n_trials = 0", "optimize.n_trials: it must be greater than or equal to 1"),
        ("run", "n_trials = 100001", "less than or equal to 100000"),
        ("run", 'sampler = "tpe"', "optimize.sampler: .*optuna_tpe"),
        ("run", "seed = ", "not valid TOML"),
        ("run", 'folds_path = "gone.toml"', "folds_path: .*gone.toml does not exist"),
        ("run", 'folds_path = "C:\\temp\\new.toml"', "write paths with /"),
        ("run", 'variant_strategy = "auto"', "variant_strategy: blindtune does not offer"),
        ("run", "[optimize.fixed_overrides]\nn_neighbours = 5", "Did you mean 'n_neighbors'"),
        ("objective", "[weights]\ncoverge = 1.0", "weights.coverge: .*Did you mean 'coverage'"),
        ("objective", "[weights]\ncoverage = 1.0\n[constraints]\nmax_groups = 3", "constraints.max_groups"),
        ("objective", 'combine = "geometric"\n[weights]\ncoverage = -1.0', "no negative weight"),
        ("search_space", '[parameters.min_dist]\ntype = "float"\nlow = 1\nhigh = 0', r"low \(1\) is above high"),
        ("search_space", '[parameters.min_dist]\ntype = "float"\nlow = 0\nhigh = 1\nlog = true', "needs low above 0"),
        ("search_space", '[parameters.n_neighbors]\ntype = "int"\nlow = 1\nhigh = 9', "n_neighbors cannot be 1"),
        ("search_space", GATED.format("a", "b") + GATED.format("b", "a"), "forms a cycle"),
        ("search_space", GATED.format("a", "c"), "no parameter 'c'"),
        ("folds", '[folds]\nmode = "time_blocks"', "cluster mode takes subsets"),
        ("folds", "[folds]\nn_splits = 1", "needs 2 or more"),
    ],
)
def test_each_mistake_has_its_message(tmp_path, part, text, message):
    (tmp_path / f"{part}.toml").write_text(text)
    (tmp_path / "run.toml").write_text(RUN + (text if part == "run" else f'{part}_path = "{part}.toml"'))
    with pytest.raises(InputError, match=message):
        plan(tmp_path / "run.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_toml_saved_on_windows_loads(tmp_path, encoding):
    (tmp_path / "run.toml").write_bytes((RUN + 'study_name = "Größe"\n').replace("\n", "\r\n").encode(encoding))
    assert load(Request(tmp_path / "run.toml")).run.optimize.study_name == "Größe"


def test_paths_start_from_the_run_file_or_its_git_root(tmp_path, monkeypatch):
    for name in (".git", "runs", "elsewhere"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    run = tmp_path / "runs/run.toml"
    run.write_text('[optimize]\nbase_config_path = "base.toml"')
    (tmp_path / "elsewhere/base.toml").touch()
    with pytest.raises(InputError, match="does not exist"):
        load(Request(run))
    for base in (tmp_path, tmp_path / "runs"):
        (base / "base.toml").touch()
        config = load(Request(run))
        assert config.base == base
    assert (config.mode, config.run.optimize.sampler, config.seed) == ("pipeline", "random", 12345)


def test_set_takes_toml_or_a_bare_word():
    texts = ['a.b="gap"', "a.b=gap", "a.b=3", "a.b=['x', 'y']", "a.b=2024-01-01"]
    assert [parse_assignment(text)[1] for text in texts] == ["gap", "gap", 3, ["x", "y"], "2024-01-01"]


names = st.sampled_from("abc")
words = st.sampled_from(["float", "int", "bool", "categorical", "fixed", "cluster", "pipeline", "walk", "", "\0"])
leaves = st.one_of(words, names, st.integers(), st.floats(), st.booleans(), st.text(max_size=5))
values = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=2), max_leaves=4
)


def tables_of(model):
    return st.dictionaries(st.sampled_from(list(model.model_fields)), values, max_size=4)


SECTIONS = [
    schema.Optimize,
    schema.Search,
    schema.Walk,
    *(kind for own in all_modes().values() for kind in own.sections),
]


@given(
    st.fixed_dictionaries({}, optional={kind.key(): tables_of(kind) | values for kind in SECTIONS})
    .map(tomli_w.dumps)
    .map(str.encode)
    | st.binary()
)
def test_any_run_file_loads_or_gets_our_error(tmp_path, content):
    (tmp_path / "run.toml").write_bytes(content)
    with contextlib.suppress(InputError):
        assert load(Request(tmp_path / "run.toml")).mode in MODES


bounds = st.integers(-5, 50) | st.floats(-1e3, 1e3) | st.floats()
plausible = st.fixed_dictionaries(
    {"type": st.sampled_from(["float", "int"]), "low": bounds, "high": bounds},
    optional={"step": bounds, "log": st.booleans(), "depends_on": names, "share_of": names},
) | st.fixed_dictionaries({"type": st.just("categorical"), "choices": st.lists(values)}, optional={"depends_on": names})


@given(
    st.dictionaries(names, plausible | st.just({"type": "bool"}) | tables_of(Parameter), min_size=1), st.floats(0, 1)
)
def test_any_space_gives_points_inside_it_or_our_error(parameters, unit):
    try:
        space = parse_space({"parameters": parameters}, "space")
    except InputError:
        return
    point = space.at([unit] * len(space.parameters))
    assert space.resolve(point).keys() == {name for name in space.parameters if space.is_active(name, point)}
    for name, value in point.items():
        own = space.parameters[name]
        assert own.low <= value <= own.high if own.is_range else identity(value) in map(identity, own.options)
