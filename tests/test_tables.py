import gzip
import re

import numpy as np
import pandas as pd
import pytest
from helpers import blobs

from blindtune import limits
from blindtune.errors import InputError
from blindtune.features import extract_features, open_table
from blindtune.features.spec import Data
from blindtune.tables.copying import copy_without
from blindtune.tables.reader import read_table
from blindtune.tables.table import Form

FRAME = blobs(40)[0].assign(name=[f"Größe {n}" for n in range(40)])
CSV = FRAME.to_csv(index=False)
TEXTS = {
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "title": "Exported readings\nlab 3, second floor\n\n" + CSV,
    "padded title": "Exported readings,,,,\n,,,,\n" + CSV,
    "sep line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "empty rows": CSV.replace("\n", "\n\n,,,,\n"),
    "spaces": CSV.replace(",", " , "),
    "upper case": CSV.replace("name", "NAME"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "trailing commas": CSV.replace("\n", ",\n"),
    "negatives in brackets": re.sub(r"-([\d.]+)", r"(\1)", CSV),
    "trailing minus": re.sub(r"-([\d.]+)", r"\1-", CSV),
    "pandas index": FRAME.to_csv(),
}
FORMS = {f"{name}.csv": text.encode() for name, text in TEXTS.items()}
FORMS |= {f"{encoding}.csv": CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")}
FORMS["packed.csv.gz"] = gzip.compress(CSV.encode())


def features(source, **keys):
    return extract_features(open_table(source, Data(**keys)), Data(**keys))


def of_frame(folder, frame, **choice):
    frame.to_csv(folder / "t.csv", index=False)
    return features(folder / "t.csv", **choice)


def save(folder, name):
    path = folder / name
    if name in FORMS:
        path.write_bytes(FORMS[name])
    else:
        {".xlsx": FRAME.to_excel, ".parquet": FRAME.to_parquet}[path.suffix](path, index=False)
    return path


@pytest.mark.parametrize("name", [*FORMS, "t.xlsx", "t.parquet"])
def test_each_way_of_saving_reads_and_copies_like_the_clean_file(tmp_path, name):
    path = save(tmp_path, name)
    found = features(path, id="name")
    assert found.matrix.tolist() == FRAME.iloc[:, :4].to_numpy(np.float32).tolist()
    assert found.ids.to_pylist() == FRAME["name"].tolist()

    copy = tmp_path / f"copy {name}"
    copy_without(read_table(path, Form()), path, np.arange(40) % 4 == 3, copy)
    assert features(copy, id="name").ids.to_pylist() == FRAME["name"][np.arange(40) % 4 != 3].tolist()
    assert copy.read_bytes()[:2] == path.read_bytes()[:2]


def test_a_row_of_totals_and_a_sheet_of_notes_change_nothing(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["Measured in May"]}).to_excel(book, sheet_name="notes", index=False)
        pd.concat([FRAME, FRAME.sum(numeric_only=True).to_frame().T]).to_excel(book, index=False)
    found = features(tmp_path / "t.xlsx")
    assert found.matrix.tolist() == of_frame(tmp_path, FRAME).matrix.tolist() and found.origin[-1] == -1


def test_arrays_headerless_files_and_anndata(tmp_path):
    import anndata

    matrix = FRAME.iloc[:, :4].to_numpy(np.float32)
    np.save(tmp_path / "t.npy", matrix)
    np.savetxt(tmp_path / "t.csv", matrix, delimiter=",")
    obs = pd.DataFrame(index=pd.Index(FRAME["name"].tolist(), dtype=object))
    anndata.AnnData(obs=obs, obsm={"X_pca": matrix, "X_other": matrix[:, :2]}).write_h5ad(tmp_path / "t.h5ad")
    for name in ("t.npy", "t.csv", "t.h5ad"):
        assert features(tmp_path / name, obsm="X_pca").matrix.tolist() == matrix.tolist()
    with pytest.raises(InputError, match="obsm must name"):
        features(tmp_path / "t.h5ad")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,7\n", "3 rows; at least 20"),
        ("a,a\n1,2\n", "two columns are named 'a'"),
        ("a\n" + "".join(f"{n % 7}.{n}\n" for n in range(30)), "1 usable column"),
        ("a;b\n" + "".join(f"{n},250;{n % 7 + 1},500\n" for n in range(1, 30)), "decimals or thousands"),
        (CSV + "1,2\n", "line 42 has 2 cells, not 5"),
        (CSV + "1,1.2.3,3,4,z\n", "line 42, column 'x1': '1.2.3' is not a number"),
        ("a,b\n" + "".join(f"{n % 7}.5,{n % 7 * 2}.5\n" for n in range(700)), "7 distinct usable rows"),
        ("2001,2002,2003,2004\n" + "".join(f"{n},9.5,{n % 3},4\n" for n in range(30)), "data.header"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_or_ambiguous_file_names_its_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        features(tmp_path / "t.csv")


def test_columns_that_are_no_features_are_left_out_and_named(tmp_path):
    rng = np.random.default_rng(0)
    extra = {"flat": 1.5, "void": None, "n": range(40), "source_id": rng.integers(10**18, 9 * 10**18, 40)}
    extra |= {name: rng.integers(3, size=40) for name in ("label", "Class", "target")}
    found = of_frame(tmp_path, FRAME.assign(**extra))
    assert found.names == ["x0", "x1", "x2", "x3"]
    assert all(name in " ".join(found.notes[1:]) for name in extra)
    assert of_frame(tmp_path, FRAME.assign(**extra), columns=["n", "label"]).names == ["n", "label"]


def test_missing_values(tmp_path):
    frame = FRAME.astype(object)
    frame.loc[:3, "x1"] = ["", "NA", "n/a", "inf"]
    found = of_frame(tmp_path, frame, missing="drop")
    assert found.origin.tolist() == [-1] * 4 + list(range(36)) and "Left out 4 rows" in found.notes[-1]
    filled = of_frame(tmp_path, frame, missing="median")
    assert filled.matrix[0, 1] == pytest.approx(FRAME["x1"][4:].median())
    with pytest.raises(InputError, match="line 2, column 'x1': no value"):
        of_frame(tmp_path, frame, missing="error")
    frame.loc[:30, "x2"] = ""
    with pytest.raises(InputError, match=r"only 9 of 40 rows .* x2 \(31\)"):
        of_frame(tmp_path, frame, missing="drop")


def test_a_table_past_a_limit_is_refused_unread(tmp_path):
    np.lib.format.open_memmap(tmp_path / "t.npy", "w+", np.uint8, (limits.MAX_ROWS + 1, 2))
    (tmp_path / "t.csv").write_text(
        (",".join(f"c{n}" for n in range(limits.MAX_COLUMNS + 1)) + "\n") + "1," * limits.MAX_COLUMNS + "1\n"
    )
    for name in ("t.npy", "t.csv"):
        with pytest.raises(InputError, match="past the limit"):
            features(tmp_path / name)
