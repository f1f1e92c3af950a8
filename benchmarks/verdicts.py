"""The verdicts of default runs on tables without groups, and on two blobs that differ in one column."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import measuring
import synthetic
from measuring import print_header, print_row

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the tables and of the studies")
    parser.add_argument("--work", type=Path, help="keep the studies here, and take up those that are there")
    arguments = parser.parse_args()
    tables = dict(synthetic.structureless_suite(arguments.seed))
    tables |= {f"two_blobs_600x{n}": synthetic.two_blobs(600, n, n + arguments.seed)[0] for n in (2, 10, 30)}
    kinds = {}
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        for name, matrix in tables.items():
            out = work / f"{name}.{arguments.seed}"
            measuring.run_study(
                measuring.save(Path(scratch) / f"{name}.parquet", matrix), out, "--seed", arguments.seed
            )
            kinds.setdefault(name.rpartition("_")[0], []).append(measuring.summary(out))
    print_header("kind", "groups", "unclear", "none", "margins")
    for kind, summaries in kinds.items():
        counts, margins = Counter(own["verdict"] for own in summaries), [own["margin"] for own in summaries]
        print_row(
            kind, counts["groups"], counts["unclear"], counts["none"], f"{min(margins):.2f} to {max(margins):.2f}"
        )
