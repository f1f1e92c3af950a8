"""A first run, with an empty compile cache, here and in release 0.2.0."""

import argparse
import tempfile
from pathlib import Path

import measuring
import pandas as pd
from measuring import print_header, print_row

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a Parquet table with a `label` column")
    parser.add_argument("--rows", nargs="+", type=int, default=[500, 1797])
    parser.add_argument("--mode", choices=["cluster", "embedding"], default="cluster")
    arguments = parser.parse_args()
    print_header("rows", "seconds", "0.2.0", "share")
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as scratch:
            work, seconds = Path(scratch), []
            pd.read_parquet(arguments.table)[:rows].to_parquet(work / "table.parquet")
            for name, env in {"now": {}, "then": measuring.released(work)}.items():
                cache = {"NUMBA_CACHE_DIR": str(work / f"cache_{name}")}
                options = "--label", "label", "--mode", arguments.mode
                cost = measuring.run_study(work / "table.parquet", work / name, *options, env=env | cache)
                seconds.append(cost.seconds)
        print_row(rows, *map(round, seconds), seconds[0] / seconds[1])
