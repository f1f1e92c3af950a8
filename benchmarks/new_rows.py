"""How `apply` treats rows that a study has not seen: novelty, drift, rules.sql and speed."""

import argparse
import os
import resource
import sqlite3
import subprocess
import warnings
from pathlib import Path

import anndata
import measuring
import numpy as np
import pandas as pd
from measuring import print_header, print_row

import blindtune

TABLES = (
    "pendigits", "satellite", "segment", "mice_protein", "cytometry",
    "har", "coil20", "banking_text", "dry_bean", "dermatology",
)  # fmt: skip
"""The first ten tuning tables that have five classes or more."""
ROWS, STUDIED = 1_500, 0.7
NAME = 'a"; DROP TABLE t'


def study_of(table, name, work, *arguments):
    """Run once, and kept."""
    out, source = work / name, work / f"{name}.{'h5ad' if isinstance(table, anndata.AnnData) else 'parquet'}"
    if not source.exists():
        table.write_h5ad(source) if source.suffix == ".h5ad" else table.to_parquet(source, index=False)
    measuring.run_study(source, out, "--jobs", 1, *arguments)
    return blindtune.open_study(out)


def tuning_table(folder, name):
    """Its features, its classes, and which rows to study."""
    frame = pd.read_parquet(folder / f"{name}.parquet").head(ROWS)
    is_studied = np.random.default_rng(0).random(len(frame)) < STUDIED
    return frame.filter(regex="^(?!label)"), frame["label"], is_studied


def refused(study, rows):
    return (study.apply(rows)["cluster"] == -1).mean() if study.summary["n_groups"] else np.nan


def customers(rows, seed, new_kind=0.0):
    """Four kinds of customer, and perhaps a fifth, with categories, dates and empty cells."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(5, rows, p=[*np.array([0.35, 0.3, 0.2, 0.15]) * (1 - new_kind), new_kind])
    means = np.array([[24, 25, 300, 12], [41, 60, 1500, 5], [68, 32, 500, 2], [50, 140, 6000, 9], [30, 120, 350, 1]])
    age, income, spending, visits = means[kinds].T
    usual_plan = np.array(["basic", "family", "basic", "premium", "family"])[kinds]
    days = np.array([1_500, 900, 200, 600, 1_200])[kinds] + rng.normal(0, 150, rows)
    table = pd.DataFrame(
        {
            "age": (age + rng.normal(0, 4, rows)).round(),
            "income": (1_000 * income * rng.lognormal(0, 0.18, rows)).round(-1),
            "spending": (spending * rng.lognormal(0, 0.3, rows)).round(2),
            NAME: rng.poisson(visits),
            "plan": np.where(rng.random(rows) < 0.9, usual_plan, rng.choice(["basic", "family", "premium"], rows)),
            "region": rng.choice(["north", "south", "east", "west"], rows),
            "joined": (pd.Timestamp("2019-01-01") + pd.to_timedelta(days.round(), "D")).strftime("%Y-%m-%d"),
        }
    )
    for name in ("income", "spending", "plan"):
        table[name] = table[name].mask(rng.random(rows) < 0.04)
    return table


def novelty(options):
    print_header("table", "groups", "held-out classes refused", "known classes refused", "drift", "drift without them")
    results = []
    for seed, name in enumerate(TABLES):
        table, classes, is_studied = tuning_table(options.tables, name)
        large = classes.value_counts().sort_index().loc[lambda counts: counts >= 10].index
        is_new = classes.isin(np.random.default_rng(seed).choice(large, 2, replace=False))
        study = study_of(table[is_studied & ~is_new], f"{name}_less_two", options.work)
        if not study.summary["n_groups"]:
            print_row(name, 0, "-", "-", "-", "-")
            continue
        known = table[~is_studied & ~is_new]
        fifth = pd.concat([known, table[is_new].head(len(known) // 4)])
        drifts = [study.apply_with_drift(rows)[1].drifted for rows in (fifth, known)]
        results.append((refused(study, table[is_new]), refused(study, known), *drifts))
        print_row(name, study.summary["n_groups"], *results[-1])
    print_row("mean", "", *np.mean(results, axis=0))


def foreign(options):
    print_header("study", "new rows", "refused")
    intents = pd.read_csv(options.tables / "mixed/texts_intents.csv")[["text"]]
    study = study_of(intents, "intents", options.work, "--text", "text")
    print_row(
        "texts_intents", "banking queries", refused(study, pd.read_csv(options.banking).sample(300, random_state=0))
    )
    study = study_of(anndata.read_h5ad(options.tables / "counts/pbmc_sorted.h5ad"), "blood", options.work)
    pancreas = anndata.read_h5ad(options.tables / "counts/baron_mouse_pancreas.h5ad")
    pancreas.var_names = pancreas.var_names.str.upper()  # as the same genes are written in humans
    print_row("blood", "pancreas", refused(study, pancreas))


def drift(options):
    study, sizes = study_of(customers(1_500, 0), "customers", options.work), [50, 300, 1_000, 5_000]

    def scaled(name, factor):
        return lambda rows, seed: customers(rows, seed).assign(**{name: lambda table: table[name] * factor})

    cases = {
        "the same population": (customers, 25),
        "incomes up by 2%": (scaled("income", 1.02), 5),
        "incomes in thousands": (scaled("income", 1e-3), 5),
        "spending down by 60%": (scaled("spending", 0.4), 5),
        "a fifth of a new kind": (lambda rows, seed: customers(rows, seed, new_kind=0.2), 5),
    }
    print_header("new rows", *(f"drift, of samples of {rows:,}" for rows in sizes))
    for name, (draw, count) in cases.items():
        found = [[study.apply_with_drift(draw(rows, rows + n))[1].drifted for n in range(count)] for rows in sizes]
        print_row(name, *(f"{sum(alarms)} of {count}" for alarms in found))


def rules(options):
    cases = {"customers": (customers(1_500, 0), customers(2_000, 1))}
    for name in ("wifi", "seeds", "cytometry"):
        table, _, is_studied = tuning_table(options.tables, name)
        cases[name] = table[is_studied], table[~is_studied]
    print_header("table", "groups", "with a short rule", "new rows", "SQLite agrees", "where apply gives a group")
    for name, (studied, new) in cases.items():
        study, database = study_of(studied, name, options.work), sqlite3.connect(":memory:")
        new.to_sql("t", database, index=False)
        by_rules = np.ravel(database.execute(f"SELECT {(study.path / 'rules.sql').read_text()} FROM t").fetchall())
        applied = study.apply(new)["cluster"].fillna(-1).to_numpy()
        agrees, short = by_rules == applied, (study.groups()["rule"].fillna("") != "").sum()
        print_row(name, study.summary["n_groups"], short, len(new), agrees.mean(), agrees[applied >= 0].mean())


def speed(options):
    """Each release studies 5,000 rows, and applies its study to a million."""

    def children_seconds():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    rng, work = np.random.default_rng(0), options.work
    centres = 5 * rng.normal(size=(8, 8))
    for name, rows in (("small", 5_000), ("million", 1_000_000)):
        measuring.save(work / f"{name}.parquet", rng.normal(centres[rng.integers(8, size=rows)]).astype(np.float32))
    print_header("release", "core-seconds")
    for release, env in (("0.2.0", {"PYTHONPATH": str(options.earlier)}), ("this", None)):
        measuring.run_study(work / "small.parquet", work / f"speed_{release}", "--jobs", 1, env=env)
        before = children_seconds()
        command = [*measuring.BLINDTUNE, "apply", work / f"speed_{release}", work / "million.parquet"]
        subprocess.run(command, env=os.environ | (env or {}), stdout=subprocess.DEVNULL, check=True)
        print_row(release, children_seconds() - before)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (novelty, foreign, drift, rules, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("tables", type=Path, help="the folder of the tuning tables")
    parser.add_argument("work", type=Path, help="where the studies are kept")
    parser.add_argument("--earlier", type=Path, help="for speed, the src folder of release 0.2.0")
    parser.add_argument("--banking", type=Path, help="for foreign, test.csv of BANKING77")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    parts[options.part](options)
