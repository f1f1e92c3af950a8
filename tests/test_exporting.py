"""Copies of inputs that are awkward to write back."""

import anndata
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from helpers import blobs

from blindtune.errors import InputError
from blindtune.features.encoder import Encoder

FRAME = blobs(40)[0]
QUICK = {"mode": "embedding", "n_trials": 1}


def test_an_h5ad_with_nullable_strings_is_exported(study, tmp_path):
    names = pd.array([f"c{n}" for n in range(40)], "string")
    cells = anndata.AnnData(FRAME.to_numpy(), pd.DataFrame({"note": names}, pd.Index(names)))
    with anndata.settings.override(allow_write_nullable_strings=True):  # as anndata 0.14 writes by default
        cells.write_h5ad(tmp_path / "t.h5ad")
    study(tmp_path / "t.h5ad", **QUICK).export(tmp_path / "out.h5ad")
    copy = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert copy.obs["note"].tolist() == list(names) and copy.obsm["X_blindtune"].shape == (40, 2)


def test_lists_and_durations_are_exported_in_each_format(study, tmp_path):
    catalogue = Table.from_pandas(FRAME)
    catalogue["flares"] = np.array([np.arange(1 + (n % 20 == 0)) + 0.5 for n in range(40)], object)
    catalogue.write(tmp_path / "t.fits")
    done = study(tmp_path / "t.fits", **QUICK)
    for ending in ("csv", "parquet", "h5ad"):
        done.export(tmp_path / f"out.{ending}")
    assert pd.read_csv(tmp_path / "out.csv")["flares"][:2].tolist() == ["[0.5, 1.5]", "[0.5]"]
    assert pd.read_parquet(tmp_path / "out.parquet")["flares"][0].tolist() == [0.5, 1.5]
    assert anndata.read_h5ad(tmp_path / "out.h5ad").to_df().to_numpy().tolist() == FRAME.to_numpy().tolist()

    stays = pd.to_timedelta(np.arange(40) % 7, "h")
    study(FRAME.assign(**{"stay/visit": stays}), **QUICK).export(tmp_path / "stays.h5ad")
    assert anndata.read_h5ad(tmp_path / "stays.h5ad").obs["stay_visit"].tolist() == list(map(str, stays))


def test_a_study_whose_file_would_now_give_other_features_is_exported(study, tmp_path, monkeypatch):
    frame = FRAME.assign(ra=FRAME.x3[::-1].to_numpy() % 360, sd=FRAME.x1.abs())
    frame.to_csv(tmp_path / "t.csv", index=False)
    with monkeypatch.context() as as_in_format_2:
        as_in_format_2.setattr("blindtune.features.choosing.period_of", lambda *_: 0)
        as_in_format_2.setattr("blindtune.features.extract.Encoder", lambda study_format, **parts: Encoder(**parts))
        done = study(tmp_path / "t.csv", {"data.errors": {"x0": "sd"}})
    done.export(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["ra"].tolist() == pytest.approx(frame["ra"].tolist())
    frame.assign(x2=frame.x2 + 1).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="no longer fit"):
        done.export(tmp_path / "late.csv")
