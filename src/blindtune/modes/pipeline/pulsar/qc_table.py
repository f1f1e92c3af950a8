"""Reading a `*_qc.csv`: which rows are bad, and which belong to events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from blindtune.errors import InputError
from blindtune.modes.pipeline.findings import Run
from blindtune.modes.pipeline.pulsar.qc import Checked, qc_metrics
from blindtune.modes.pipeline.spec import Columns
from blindtune.tables.numbers import Numbers
from blindtune.tables.reader import read_table
from blindtune.tables.table import Form, plain_name

DETECTOR_FLAGS = ("bad", "bad_mad", "robust_outlier", "robust_global_outlier")
IDS_PER_BACKEND = ("transient_id", "step_id", "dm_step_id")
IDS_PER_PULSAR = ("gaussian_bump_id", "glitch_id")
EVENT_FLAGS = ("solar_event_member", "orbital_phase_bad")
MICROSECONDS = 1e6


def read_run(paths: Sequence[Path], columns: Columns, time: str, backend: str) -> Run:
    """The metrics of one run's tables, and for each row its identity, time, residual and flags."""
    parts, keys = [], []
    for path in paths:
        for checked, identity in QcTable(path, columns, time, backend).by_pulsar():
            identity["table"] = path.name if len(paths) > 1 else ""
            parts.append(checked)
            keys.append(identity)
    rows = pd.concat([pd.util.hash_pandas_object(identity, index=False) for identity in keys], ignore_index=True)
    unique_rows = rows.to_numpy() + rows.groupby(rows).cumcount().to_numpy(np.uint64)
    residuals = [np.full(len(part.bad), np.nan) if part.residual is None else part.residual for part in parts]
    return Run(
        metrics=qc_metrics(parts),
        rows=unique_rows,
        bad=np.concatenate([part.bad for part in parts]),
        member=np.concatenate([part.member for part in parts]),
        time=np.concatenate([part.time for part in parts]),
        residual=np.concatenate(residuals).astype(np.float32),
    )


class QcTable:
    def __init__(self, path: Path, columns: Columns, time: str, backend: str) -> None:
        expected = (time, backend, "bad_point", "bad", *columns.bad)
        table = read_table(path, Form(header=True, section="pipeline", expected=expected))
        self._table = replace(table, source=path.name)
        self._numbers, self._columns = Numbers(self._table), columns
        self._time = self._column(columns.time, time, "mjd")
        self._backend = self._column(columns.backend, backend)
        if not len(table):
            raise InputError(f"{path.name}: it has no rows")

    def by_pulsar(self) -> list[tuple[Checked, pd.DataFrame]]:
        """Each pulsar's rows in time order, with the columns that tell one row from another."""
        count = len(self._table)
        time = self._numbers.times(self._time) if self._time else np.arange(count, dtype=float)
        backend, pulsar = self._texts(self._backend), self._texts(self._table.find("pulsar"))
        bad, events = self._bad(), self._events(backend)
        member = self._any(self._present(["event_member"])) | np.any([ids >= 0 for ids in events], axis=0)
        residual = self._measure(self._columns.residual, "resid")
        sigma = self._measure(self._columns.sigma, "sigma")
        identity = self._identity(time, backend, pulsar, residual)
        order = np.argsort(time, kind="stable")
        parts = []
        for name in np.unique(pulsar):
            rows = order[pulsar[order] == name]
            sizes = [size for ids in events for size in Counter(ids[rows][ids[rows] >= 0]).values()]
            measures = (None if values is None else values[rows] for values in (residual, sigma))
            checked = Checked(time[rows], backend[rows], bad[rows], member[rows], sizes, *measures)
            parts.append((checked, identity.iloc[rows].copy()))
        return parts

    def _identity(
        self, time: np.ndarray, backend: np.ndarray, pulsar: np.ndarray, residual: np.ndarray | None
    ) -> pd.DataFrame:
        if self._columns.id:
            return pd.DataFrame({"id": self._texts(self._column(self._columns.id)), "pulsar": pulsar})
        frequency = self._table.find("freq_meta") or self._table.find("freq")
        when = time if self._time or residual is None else residual
        return pd.DataFrame({"at": when, "backend": backend, "pulsar": pulsar, "freq": self._texts(frequency)})

    def _bad(self) -> np.ndarray:
        """`bad_point` is the final verdict: the detectors' own flags include rows that were cleared."""
        names = self._named(self._columns.bad) or self._present(["bad_point"]) or self._present(DETECTOR_FLAGS)
        if not names:
            raise InputError(f"{self._table.source}: no column bad_point or bad. Set pipeline.columns.bad")
        return self._any(names)

    def _events(self, backend: np.ndarray) -> list[np.ndarray]:
        """For each kind of event, a number for each row's event; -1 is none."""
        if self._columns.event_ids or self._columns.event_flags:
            local, shared, flags = [], self._named(self._columns.event_ids), self._named(self._columns.event_flags)
        else:
            ending = [name for name in self._table.columns if plain_name(name).endswith(" global id")]
            local, shared = self._present(IDS_PER_BACKEND), ending + self._present(IDS_PER_PULSAR)
            flags = self._present(EVENT_FLAGS)
        names, codes = np.unique(backend, return_inverse=True)
        ids = {name: np.nan_to_num(self._numbers.require(name), nan=-1) for name in local + shared}
        events = [np.where(ids[name] < 0, -1, ids[name] * len(names) + codes) for name in local]
        return events + [ids[name] for name in shared] + [self._any([name]) - 1.0 for name in flags]

    def _measure(self, stated: str | None, stem: str) -> np.ndarray | None:
        if stated:
            name, scale = self._column(stated), self._columns.scale
        elif name := self._table.find(f"{stem}_us"):
            scale = 1.0
        else:
            name, scale = self._table.find(stem), MICROSECONDS
        if name is None:
            return None
        values = self._numbers.require(name) * scale
        if stem == "resid" and np.isnan(values).all():
            raise InputError(f"{self._table.source}: every value in {name} is NaN")
        return values

    def _column(self, stated: str | None, *usual: str) -> str | None:
        """A column that the user has named must exist; a usual one may be absent."""
        if stated:
            return self._table.require(stated, "pipeline.columns")
        return next(iter(self._present(usual)), None)

    def _named(self, names: Sequence[str]) -> list[str]:
        return [self._table.require(name, "pipeline.columns") for name in names]

    def _present(self, names: Sequence[str]) -> list[str]:
        return list(filter(None, map(self._table.find, names)))

    def _any(self, names: Sequence[str]) -> np.ndarray:
        flags = [np.nan_to_num(self._numbers.require(name)) != 0 for name in names]
        return np.any([np.zeros(len(self._table), bool), *flags], axis=0)

    def _texts(self, name: str | None) -> np.ndarray:
        return np.array(self._table.texts(name) if name else [""] * len(self._table))
