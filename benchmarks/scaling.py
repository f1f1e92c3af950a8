"""Default runs on large tables of planted groups, beside one fit of EVoC and beside release 0.2.0."""

import argparse
import sys
import tempfile
from pathlib import Path

import inputs
import measuring
import numpy as np
import synthetic
from measuring import print_header, print_row

EVOC = """import sys, evoc, numpy, pandas
frame = pandas.read_parquet(sys.argv[1])
matrix = numpy.stack(frame.vector) if "vector" in frame else frame.to_numpy(numpy.float32)
numpy.save(sys.argv[2], evoc.EVoC(random_state=0).fit_predict(matrix))"""
LONG_VECTOR = 100


def measure(rows, columns, work):
    """Many columns are saved as one column of vectors, as embeddings are."""
    (table,) = (inputs.vectors if columns > LONG_VECTOR else inputs.numbers)(columns, work, rows)
    classes = synthetic.planted(rows, columns)[1]
    cost, found = measuring.run_study(table, work / "study", "--jobs", 2), measuring.levels(work / "study")[0]
    released = measuring.run_study(table, work / "released", "--jobs", 2, env=measuring.released(work))
    peer = measuring.watched(sys.executable, "-c", EVOC, table, work / "evoc.npy")
    return (
        *(f"{own.seconds:.0f} s, {own.total_gb:.1f} GB" for own in (cost, released, peer)),
        cost.seconds / peer.seconds,
        measuring.recovery(found, classes),
        measuring.overlap(found, classes == classes.max()),
        measuring.recovery(np.load(work / "evoc.npy"), classes),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["20000x50", "200000x50", "1000000x50", "100000x384"])
    shapes = parser.parse_args().shapes
    print_header("table", "blindtune", "0.2.0", "EVoC", "ratio", "recovery", "0.1% group", "EVoC's recovery")
    for shape in shapes:
        with tempfile.TemporaryDirectory() as scratch:
            print_row(shape, *measure(*map(int, shape.split("x")), Path(scratch)))
