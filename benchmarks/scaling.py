"""Default runs on planted groups with 50 columns, of which the smallest holds 0.1% of the rows."""

import argparse
import tempfile
from pathlib import Path

import measuring
import synthetic
from measuring import print_header, print_row

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])
    print_header("rows", "seconds", "GB in all", "folder MB", "recovery", "overlap with the 0.1% group")
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as scratch:
            matrix, classes = synthetic.planted(rows)
            out, table = Path(scratch) / "study", measuring.save(Path(scratch) / "planted.parquet", matrix)
            del matrix
            cost, found = measuring.run_study(table, out, "--jobs", 2), measuring.levels(out)[0]
            size = sum(path.stat().st_size for path in out.rglob("*")) / 1e6
        print_row(
            f"{rows:,}",
            f"{cost.seconds:.0f}",
            f"{cost.total_gb:.2f}",
            f"{size:.0f}",
            measuring.recovery(found, classes),
            measuring.overlap(found, classes == classes.max()),
        )
