"""The commands. Each imports the API when it runs, so that `--help` loads no numeric library."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from blindtune.cli.terminal import say, show
from blindtune.errors import InputError

if TYPE_CHECKING:
    from blindtune.api.study import Study

EXAMPLES = """\b
Examples:
  blindtune run table.csv --id name          find groups in a table
  blindtune run table.csv --mode embedding   find a faithful map
  blindtune init pipeline qc                 start from commented files
  blindtune resume results/table             finish after a crash

\b
Exit codes: 0 done; 1 no usable trial, a difference, or drift; 2 bad input;
75 unfinished, try again; 130 and 143 interrupted."""
RUN_EXAMPLES = """\b
Examples:
  blindtune run stars.parquet --id source_id
  blindtune run cells.csv --label type --set data.scaling=robust
  blindtune run run.toml --jobs 8 --max-time 50m"""

REVISE_EXAMPLES = """\b
Examples:
  blindtune revise results/cells --merge 2,5 --name 2="B cells"
  blindtune revise results/cells --split 0
  blindtune revise results/cells --undo"""

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True, epilog=EXAMPLES)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A study folder.")]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Worker processes. Never changes a result.")]
Trials = Annotated[int | None, typer.Option(min=1, metavar="N", help="The study's total number of trials.")]
MaxRuns = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most runs of a pipeline's program, the final test included.")
]
MaxTime = Annotated[str | None, typer.Option(metavar="50m", help="Stop with exit 75 after this long: 90s, 50m, 1h30m.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Send fits to this Dask scheduler.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A dotted key of the run file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        import blindtune

        show(f"blindtune {blindtune.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Choose settings for UMAP, HDBSCAN or any pipeline, without labels."""


@app.command(epilog=RUN_EXAMPLES)
def run(
    source: Annotated[Path | None, typer.Argument(metavar="RUN.toml|TABLE", help="A run file, or a table.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="RUN.toml", help="The run file, as PLEB users type it.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The study folder. Default: results/NAME.")] = None,
    mode: Annotated[
        str | None, typer.Option("--mode", metavar="MODE", help="cluster, embedding, pipeline or workflow.")
    ] = None,
    id_column: Annotated[
        str | None, typer.Option("--id", metavar="COL", help="The column that names the rows.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COL", help="Known classes: only compared with afterwards.")
    ] = None,
    text: Annotated[str | None, typer.Option(metavar="COL", help="A column of raw text: group the rows by it.")] = None,
    groups: Annotated[
        str | None, typer.Option(metavar="5-8", help="The number of groups that you want, or a range.")
    ] = None,
    hints: Annotated[
        str | None, typer.Option(metavar="COL", help="A column with the class of a few rows, or a hints.csv.")
    ] = None,
    batch: Annotated[
        str | None, typer.Option(metavar="COL", help="A column whose differences must not make groups.")
    ] = None,
    trials: Trials = None,
    max_runs: MaxRuns = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="The study's seed.")] = None,
    jobs: Jobs = None,
    sets: Sets = None,
    max_time: MaxTime = None,
    scheduler: Scheduler = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything and print the plan.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Move an earlier study aside and start anew.")] = False,
) -> None:
    """Run a study, or continue it if its folder holds it."""
    from blindtune.api import running
    from blindtune.cli.progress import shown_progress

    if (source is None) == (config is None):
        raise InputError("run needs one run file or table, such as: blindtune run table.csv")
    named = {"data.id": id_column, "data.label": label, "data.text": text, "cluster.groups": groups}
    named["data.batch"] = batch
    named["data.hints_path" if hints and hints.lower().endswith(".csv") else "data.hints"] = hints
    settings = _settings(sets) | {key: value for key, value in named.items() if value is not None}
    settings |= running.optimize_keys(execution_mode=mode, n_trials=trials, max_runs=max_runs, seed=seed, jobs=jobs)
    seconds = _seconds(max_time)
    if dry_run:
        show("\n".join(running.plan(source or config, out, settings, fresh=fresh).rehearse(fresh)))
        return
    with shown_progress() as progress:
        study = running.run(
            source or config,
            out,
            settings=settings,
            fresh=fresh,
            max_time=seconds,
            scheduler=scheduler,
            progress=progress,
        )
    _show_answer(study)


@app.command()
def resume(
    folder: Folder,
    trials: Trials = None,
    max_runs: MaxRuns = None,
    jobs: Jobs = None,
    max_time: MaxTime = None,
    scheduler: Scheduler = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Run the failed trials again.")] = False,
) -> None:
    """Finish a study, or extend it with --trials or --max-runs."""
    from blindtune.api import running
    from blindtune.cli.progress import shown_progress

    seconds = _seconds(max_time)
    with shown_progress() as progress:
        study = running.resume(
            folder,
            n_trials=trials,
            max_runs=max_runs,
            jobs=jobs,
            max_time=seconds,
            scheduler=scheduler,
            progress=progress,
            retry_failed=retry_failed,
        )
    _show_answer(study)


@app.command()
def report(
    folder: Folder,
    as_json: Json = False,
    optuna: Annotated[Path | None, typer.Option(metavar="FILE.db", help="Also export for optuna-dashboard.")] = None,
) -> None:
    """Print the answer, and write report.md and report.html."""
    from blindtune.api.study import open_study
    from blindtune.reporting.results import to_json

    study = open_study(folder)
    if optuna:
        study.export_optuna(optuna)
        say(f"Open it with: optuna-dashboard sqlite:///{quote(str(optuna))}")
    try:
        study.write_report(say)
    except OSError as error:  # an archived study can still be read
        say(f"The report files were not rewritten: {error.strerror}.")
    if as_json:
        typer.echo(to_json(study.summary), nl=False)
    else:
        _show_answer(study)


@app.command(
    epilog="\b\nExamples:\n  blindtune pareto DIR --metrics stability,n_bad:min --sort n_bad\n"
    "  blindtune pareto DIR --trial 7 --overrides 7.toml --embedding 7.csv"
)
def pareto(
    folder: Folder,
    metrics: Annotated[
        str | None,
        typer.Option(metavar="a,b", help="Default: the objective's. Add :min or :max to set a direction."),
    ] = None,
    sort: Annotated[
        str | None, typer.Option(metavar="METRIC", help="Best first by this one. Default: the first.")
    ] = None,
    as_json: Json = False,
    trial: Annotated[int | None, typer.Option(metavar="ID", help="The trial whose files to write.")] = None,
    overrides: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Write its settings here.")] = None,
    embedding: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write its map here.")] = None,
) -> None:
    """List the trials that no other beats on every metric."""
    from blindtune.api.study import open_study
    from blindtune.cli import front
    from blindtune.reporting.results import to_json

    study = open_study(folder)
    if trial is not None or overrides or embedding:
        _write_trial(study, trial, overrides, embedding)
        return
    names = [name.strip() for name in metrics.split(",")] if metrics else None
    if as_json:
        typer.echo(to_json(front.as_json(study, names, sort)), nl=False)
    else:
        front.show_front(study, names, sort)


@app.command()
def apply(
    folder: Folder,
    table: Annotated[Path, typer.Argument(metavar="NEW_TABLE", help="New rows, with the study's columns.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new .csv or .parquet file. Default: stdout.")
    ] = None,
    sets: Sets = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Write the result, but exit 1 if the table has drifted.")
    ] = False,
) -> None:
    """Place new rows into a finished cluster study's groups, and say how they differ from the study's."""
    from blindtune.api.study import open_study
    from blindtune.new_rows.summary import drift_lines
    from blindtune.tables.writing import csv_blocks, write_table

    _refuse_existing(out)
    placed, drift = open_study(folder).apply_with_drift(table, _settings(sets), say)
    if strict and drift is None:
        raise InputError(
            f"--strict: an earlier release made {folder}, and kept nothing to compare a new table with. "
            "Run the study again with --fresh, or leave out --strict."
        )
    if out:
        write_table(out, placed)
    else:
        for block in csv_blocks(placed):
            typer.echo(block, nl=False)
    groups = placed["cluster"].to_pylist()
    say(f"Rows: {len(groups):,}. Noise: {groups.count(-1):,}. With too few values: {groups.count(None):,}.")
    if drift:
        say("\n".join(drift_lines(drift)))
        raise typer.Exit(int(strict and drift.drifted))


@app.command(epilog=REVISE_EXAMPLES)
def revise(
    folder: Folder,
    level: Annotated[int | None, typer.Option(metavar="N", help="Take this level as the groups.")] = None,
    trial: Annotated[int | None, typer.Option(metavar="N", help="Take this trial's groups.")] = None,
    merge: Annotated[
        list[str] | None, typer.Option(metavar="2,5", help="Merge these groups. The lowest number stays.")
    ] = None,
    split: Annotated[int | None, typer.Option(metavar="N", help="Search again within this group.")] = None,
    name: Annotated[list[str] | None, typer.Option(metavar='0="T cells"', help="Name a group.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last change.")] = False,
    from_file: Annotated[
        Path | None,
        typer.Option("--from", metavar="edits.toml", help="Make this file's changes, in place of all others."),
    ] = None,
) -> None:
    """Change a finished cluster study's groups, and write its files again."""
    from blindtune.api.study import open_study
    from blindtune.cli.progress import shown_progress

    merges = [[_number(part, f"--merge {text}") for part in text.split(",")] for text in merge or ()]
    names = dict(map(_named_group, name or ()))
    with shown_progress() as progress:
        study = open_study(folder).revise(
            level=level,
            trial=trial,
            merge=merges or None,
            split=split,
            name=names or None,
            undo=undo,
            from_file=from_file,
            progress=progress,
        )
    _show_answer(study)


@app.command()
def export(
    folder: Folder,
    to: Annotated[Path, typer.Option(metavar="FILE", help="A new .csv, .parquet or .h5ad file.")],
) -> None:
    """Write a copy of the input with the groups and the map added."""
    from blindtune.api.study import open_study

    open_study(folder).export(to)
    say(f"Wrote {to}.")


@app.command()
def init(
    mode: Annotated[str, typer.Argument(metavar="MODE", help="cluster, embedding, pipeline or workflow.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")] = Path(),
) -> None:
    """Write commented TOML files that run as they are."""
    from blindtune.api.starting import write_starter

    for path in write_starter(mode, folder):
        show(str(path))
    say(f"Next: blindtune run {folder / 'run.toml'}")


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="DIR_A")],
    second: Annotated[Path, typer.Argument(metavar="DIR_B")],
    tolerance: Annotated[
        float | None, typer.Option(min=0, metavar="X", help="Compare verdict, best score and labels only.")
    ] = None,
) -> None:
    """Check that two studies agree; exit 1 if not."""
    from blindtune.api import comparing

    difference = comparing.compare(first, second, tolerance)
    show(
        f"Different: {difference}"
        if difference
        else "The same."
        if tolerance is None
        else f"The same within {tolerance:g}."
    )
    raise typer.Exit(1 if difference else 0)


@app.command()
def warm() -> None:
    """Compile UMAP now, for a container image or a CI cache."""
    from blindtune.models.compiled import compile_defaults

    show(f"UMAP is compiled in {compile_defaults(say)}")


def _settings(sets: list[str] | None) -> dict[str, Any]:
    from blindtune.config.parsing import parse_assignment

    return dict(map(parse_assignment, sets or ()))


def _number(text: str, option: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,9}\s*", text):
        raise InputError(f'{option}: {text!r} is no group\'s number. Write --merge 2,5 or --name 0="T cells".')
    return int(text)


def _seconds(text: str | None) -> float | None:
    if text is None:
        return None
    units = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
    part = r"(\d{1,9}(?:\.\d+)?)([smhd]|$)"
    if not re.fullmatch(f"(?:{part})+", text):
        raise InputError(f"--max-time {text}: expected a duration such as 90s, 50m or 1h30m.")
    return min(sum(float(number) * units[unit] for number, unit in re.findall(part, text)), 1e9)


def _named_group(text: str) -> tuple[int, str]:
    group, _, name = text.partition("=")
    if not name.strip():
        raise InputError(f'--name {text}: give the number of a group and its name, such as --name 0="T cells".')
    return _number(group, f"--name {text}"), name


def _show_answer(study: "Study") -> None:
    show("\n".join([*study.answer(), f"Report: {study.path / 'report.md'}"]))


def _refuse_existing(*paths: Path | None) -> None:
    for path in filter(None, paths):
        if path.exists():
            raise InputError(f"{path} exists already. Name a new file.")


def _write_trial(study: "Study", trial: int | None, overrides: Path | None, embedding: Path | None) -> None:
    from blindtune.tables.writing import write_table

    if trial is None:
        raise InputError("--overrides and --embedding need --trial ID.")
    _refuse_existing(overrides, embedding)
    settings = study.overrides(trial)
    if embedding:
        write_table(embedding, study.embedding_table(trial))
    if overrides:
        overrides.write_text(settings, encoding="utf-8")
    else:
        typer.echo(settings, nl=False)
    for path in filter(None, (overrides, embedding)):
        say(f"Wrote {path}.")
