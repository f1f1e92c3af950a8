"""Write residuals.csv, with planted outliers and events, and planted.csv, which says where they are."""

import argparse
import random
from pathlib import Path

ROWS = 600
BACKENDS = {"north": 0.8, "south": 1.0, "east": 1.2}
"""Each backend's uncertainty, in microseconds."""
EVENTS = {range(140, 170): 6.0, range(420, 445): -7.0}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)

    residuals, planted = ["mjd,resid_us,sigma_us,sys"], ["mjd,kind"]
    for index in range(ROWS):
        mjd = round(55000 + 5 * index + rng.uniform(0, 4), 3)
        backend, sigma = rng.choice(list(BACKENDS.items()))
        offset = sum(size for rows, size in EVENTS.items() if index in rows)
        if offset:
            planted.append(f"{mjd},event")
        if rng.random() < 0.04:
            offset += rng.choice((-1, 1)) * rng.uniform(5, 12)
            planted.append(f"{mjd},outlier")
        residuals.append(f"{mjd},{sigma * rng.gauss(offset, 1):.3f},{sigma},{backend}")
    for name, lines in (("residuals.csv", residuals), ("planted.csv", planted)):
        (arguments.out / name).write_text("\n".join(lines) + "\n")
