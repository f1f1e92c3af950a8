"""How well blindtune and its peers recover the known classes of a folder of Parquet tables."""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

import measuring
import numpy as np
import pandas as pd
import pyarrow.parquet
from measuring import print_header, print_row, recovery
from sklearn.metrics import adjusted_rand_score

import blindtune
from blindtune.store.folder import StudyFolder

HERE = Path(__file__).resolve().parent
OURS = {"blindtune": None, "starfold": HERE.parent / "configs/starfold/run.toml"}
PEERS = ("defaults", "dbcv", "plscan")


def ours(method, table, seed, work):
    out = work / method / f"{table.stem}.{seed}"
    source = [OURS[method], out, "--set", f"data.path={table}"] if OURS[method] else [table, out]
    cost = measuring.run_study(*source, "--label", "label", "--seed", seed, "--jobs", 2)
    extra = {"verdict": measuring.summary(out)["verdict"], "ceiling": ceiling(out, table)}
    return {"labels": measuring.labels(out), "seconds": cost.seconds, "gb": cost.largest_gb} | extra


def ceiling(out, table):
    """The best explored trial by the labels: the mean recovery of its subsets' fits, on the searched rows."""
    folder, trials = StudyFolder(out), blindtune.open_study(out).trials
    fitted, searched = np.load(out / "fitted_rows.npz"), folder.load_arrays("_state/groups.npz")["matrix"]
    rows = {row.tobytes(): place for row, place in zip(fitted["X"], fitted["rows"], strict=True)}
    classes = pd.factorize(pd.read_parquet(table)["label"])[0][[rows[row.tobytes()] for row in searched]]
    return max(
        np.mean([recovery(folder.fits.get(key)["labels"][place], classes) for key, place in trial.extra["_fits"]])
        for trial in trials
        if trial.status == "ok"
    )


def peer(method, tables, seed, work):
    out = work / method / str(seed)
    out.mkdir(parents=True, exist_ok=True)
    if missing := [table for table in tables if not (out / f"{table.stem}.npz").exists()]:
        cost = measuring.watched(sys.executable, HERE / "peers.py", method, seed, out, *missing)
        (out / "gb").write_text(str(cost.largest_gb))
    for table in tables:
        saved = np.load(out / f"{table.stem}.npz")
        yield {"labels": saved["labels"], "seconds": float(saved["seconds"]), "gb": float((out / "gb").read_text())}


def measure(method, tables, seed, work):
    results = peer(method, tables, seed, work) if method in PEERS else (ours(method, t, seed, work) for t in tables)
    for table, result in zip(tables, results, strict=True):
        found, classes = result["labels"], pd.read_parquet(table)["label"].to_numpy()
        scores = {"recovery": recovery(found, classes), "groups": len(set(found) - {-1})}
        print(f"{method}, {table.stem}, seed {seed}: {scores['recovery']:.3f}", file=sys.stderr)
        yield result | scores | {"method": method, "table": table.stem, "seed": seed}


def show(results, methods):
    means = results.groupby(["method", "table"])[["recovery", "groups", "seconds", "gb", "ceiling"]].mean()
    own = results[results.method == methods[0]].groupby("table")
    print_header("table", *(f"{method} (groups)" for method in methods), "ceiling", "verdict", "seed ARI")
    agreements = []
    for table, runs in own:
        pairs = [adjusted_rand_score(*pair) for pair in itertools.combinations(runs["labels"], 2)]
        agreements += pairs
        cells = ("{recovery:.3f} ({groups:g})".format(**means.loc[method, table]) for method in methods)
        verdicts = "/".join(dict.fromkeys(map(str, runs["verdict"])))
        print_row(table, *cells, means.loc[methods[0], table]["ceiling"], verdicts, np.mean(pairs) if pairs else "")
    by_method = [means.loc[method] for method in methods]
    agreement = f"median {np.median(agreements):.3f}" if agreements else ""
    print_row("**mean**", *(own.recovery.mean() for own in by_method), by_method[0].ceiling.mean(), "", agreement)
    print_row("mean seconds", *(f"{own.seconds.mean():.1f}" for own in by_method), "", "", "")
    print_row("peak GB a process", *(f"{own.gb.max():.2f}" for own in by_method), "", "", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Parquet tables; those with a `label` column are used")
    parser.add_argument("--tables", nargs="+", help="only these, by file stem")
    parser.add_argument("--skip", nargs="+", default=[], help="not these")
    parser.add_argument("--rows", type=int, default=1500, help="the first rows of each table; 0 for all")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--methods", nargs="+", choices=[*OURS, *PEERS], default=[*OURS, *PEERS])
    parser.add_argument("--work", type=Path, help="keep the studies here, and take up those that are there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work, tables = (arguments.work or Path(scratch)).resolve(), []
        work.mkdir(parents=True, exist_ok=True)
        for path in sorted(arguments.folder.glob("*.parquet")):
            chosen = path.stem in (arguments.tables or [path.stem]) and path.stem not in arguments.skip
            if chosen and "label" in pyarrow.parquet.read_schema(path).names:
                pd.read_parquet(path)[: arguments.rows or None].to_parquet(work / path.name)
                tables.append(work / path.name)
        runs = itertools.product(arguments.methods, arguments.seeds)
        results = [result for method, seed in runs for result in measure(method, tables, seed, work)]
    show(
        pd.DataFrame(results).reindex(columns=[*{key: 0 for r in results for key in r} | {"ceiling": 0, "verdict": 0}]),
        arguments.methods,
    )
