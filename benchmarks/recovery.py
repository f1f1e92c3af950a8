"""How well blindtune and its peers recover the known classes of a folder of Parquet tables."""

import argparse
import itertools
import runpy
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import measuring
import numpy as np
import pandas as pd
from measuring import print_header, print_row, recovery
from sklearn.metrics import adjusted_rand_score

HERE = Path(__file__).resolve().parent
STUDIES = ("blindtune", "0.2.0", "starfold")
PEERS = ("leiden", "mixture", "plscan", "evoc", "defaults", "dbcv")


def study(method, table, seed, work):
    out, run_file = work / method / f"{table.stem}.{seed}", HERE.parent / "configs/starfold/run.toml"
    source = [run_file, out, "--set", f"data.path={table}"] if method == "starfold" else [table, out]
    env = measuring.released(work) if method == "0.2.0" else None
    cost = measuring.run_study(*source, "--label", "label", "--seed", seed, "--jobs", 2, env=env)
    (found, *levels), summary = measuring.levels(out), measuring.summary(out)
    result = {"labels": found, "levels": levels, "seconds": cost.seconds, "verdict": summary["verdict"]}
    if method == "blindtune" and not seed and summary["transfer"] is not None:
        result |= {"transfer": summary["transfer"], "reproduced": reproduced(out, table, found)}
    return result


def reproduced(out, table, found):
    """The mean ARI of reproduce.py with `cluster`, over three new seeds on a shuffled 95% of the rows."""
    frame, agreements = pd.read_parquet(table), []
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        for seed in (101, 102, 103):
            part = frame.sample(frac=0.95, random_state=seed)
            part.to_parquet(f"{scratch}/in.parquet", index=False)
            with mock.patch("sys.argv", ["", f"{scratch}/in.parquet", f"{scratch}/out.csv", "--seed", str(seed)]):
                runpy.run_path(out / "reproduce.py", run_name="__main__")
            again = pd.read_csv(f"{scratch}/out.csv")["cluster"].fillna(-1)
            agreements.append(adjusted_rand_score(found[part.index], again))
    return np.mean(agreements)


def peer(method, tables, seed, work):
    out = work / method / str(seed)
    out.mkdir(parents=True, exist_ok=True)
    if missing := [table for table in tables if not (out / f"{table.stem}.npz").exists()]:
        measuring.watched(sys.executable, HERE / "peers.py", method, seed, out, *missing)
    for table in tables:
        saved = np.load(out / f"{table.stem}.npz")
        yield {"labels": saved["labels"], "levels": [], "seconds": float(saved["seconds"])}


def measure(method, tables, seed, work):
    results = peer(method, tables, seed, work) if method in PEERS else (study(method, t, seed, work) for t in tables)
    for table, result in zip(tables, results, strict=True):
        classes = pd.read_parquet(table)["label"].to_numpy()
        scores = [recovery(level, classes) for level in (result["labels"], *result.pop("levels"))]
        print(f"{method}, {table.stem}, seed {seed}: {scores[0]:.3f}", file=sys.stderr)
        yield result | {"recovery": scores[0], "best level": max(scores), "method": method, "table": table.stem}


def show(results, methods):
    first = results[results.method == methods[0]].groupby("table")
    shown = results.pivot_table("recovery", "table", "method")[methods]
    extra = first[[name for name in ("best level", "transfer", "reproduced") if name in results]].mean()
    extra["seed ARI"] = first["labels"].agg(lambda runs: adjusted_rand_score(*runs[:2]) if len(runs) > 1 else np.nan)
    shown = shown.join(extra.dropna(axis=1, how="all"))
    print_header("table", *shown, "verdict")
    for table, row in shown.iterrows():
        print_row(table, *row, "/".join(dict.fromkeys(map(str, first.get_group(table).get("verdict", [])))))
    print_row(f"**all {len(shown)}**", *shown.mean(), "")
    leads = shown[methods].rsub(shown[methods[0]], axis=0)
    print_row("lead ± standard error", "", *(f"{leads[m].mean():.3f} ± {leads[m].sem():.3f}" for m in methods[1:]))
    print_row("mean seconds", *(f"{seconds:.1f}" for seconds in results.groupby("method").seconds.mean()[methods]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Parquet tables; those with a `label` column are used")
    parser.add_argument("--tables", nargs="+", help="only these, by file stem")
    parser.add_argument("--skip", nargs="+", default=[], help="not these")
    parser.add_argument("--rows", type=int, default=1500, help="the first rows of each table; 0 for all")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="the peers take only the first")
    parser.add_argument("--methods", nargs="+", choices=STUDIES + PEERS, default=[STUDIES[0], *PEERS[:4]])
    parser.add_argument("--work", type=Path, help="keep the studies here, and take up those that are there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work, tables = (arguments.work or Path(scratch)).resolve(), []
        work.mkdir(parents=True, exist_ok=True)
        for name, frame in measuring.labelled_tables(arguments.folder, arguments.rows):
            if name in (arguments.tables or [name]) and name not in arguments.skip:
                frame.to_parquet(table := work / f"{name}.parquet")
                tables.append(table)
        first, *others = arguments.methods
        runs = [*itertools.product([first], arguments.seeds), *itertools.product(others, arguments.seeds[:1])]
        results = [result for method, seed in runs for result in measure(method, tables, seed, work)]
    show(pd.DataFrame(results), arguments.methods)
