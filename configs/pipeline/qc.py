"""A small outlier and event detector for timing residuals. It stands in for your own program."""

import argparse
import csv
import json
import math
import tomllib
from pathlib import Path
from statistics import fmean, median


def running_median(values, window):
    half = window // 2
    return [median(values[max(0, index - half) : index + half + 1]) for index in range(len(values))]


def check(settings, data, out):
    with data.open(newline="", encoding="utf-8-sig") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: float(row["mjd"]))
    scaled = [float(row["resid_us"]) / float(row["sigma_us"]) for row in rows]
    trend = running_median(scaled, settings["outliers"]["window"])

    events, event_id, was_inside, clean = settings["events"], -1, False, []
    for row, value, level in zip(rows, scaled, trend, strict=True):
        inside = events["enabled"] and abs(level) > events["threshold"]
        event_id += inside and not was_inside
        was_inside = inside
        row["bad_point"] = abs(value - level) > settings["outliers"]["threshold"]
        row["event_global_id"] = event_id if inside else -1
        if not row["bad_point"]:
            clean.append(value - level if inside else value)

    out.mkdir(parents=True, exist_ok=True)
    with (out / "residuals_qc.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    misfit = abs(math.log(fmean(value**2 for value in clean)))
    (out / "metrics.json").write_text(json.dumps({"chi2_misfit": misfit}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--config", "--data", "--out"):
        parser.add_argument(name, type=Path, required=True)
    arguments = parser.parse_args()
    check(tomllib.loads(arguments.config.read_text(encoding="utf-8")), arguments.data, arguments.out)
