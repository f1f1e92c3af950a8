import csv
import gzip
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from hypothesis import given
from hypothesis import strategies as st

from blindtune import limits
from blindtune.errors import InputError
from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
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
    "empty rows": CSV.replace("\n", "\n\n"),
    "spaces": CSV.replace(",", " , "),
    "upper case": CSV.replace("name", "NAME"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "trailing commas": CSV.replace("\n", ",\n"),
    "negatives in brackets": re.sub(r"-([\d.]+)", r"(\1)", CSV),
    "trailing minus": re.sub(r"-([\d.]+)", r"\1-", CSV),
    "long preamble": "".join(f'# note {n}, "quoted, {n}\n' for n in range(400)) + CSV,
    "commented header": "# written by savetxt\n# " + CSV,
    "comment between rows": CSV.replace("Größe 7\n", "Größe 7\n# recalibrated, twice\n"),
    "title as wide as the table": "Readings,from,the,second,floor\n" + CSV,
    "units": CSV.replace("\n", "\nmas/yr,deg,,km/s,\n", 1),
    "units and dashes": CSV.replace("\n", "\n(m),(s),(kg),(K),-\n--,----,--,---,----\n", 1),
    "one line of dashes": CSV.replace("\n", "\n" + "-" * 30 + "\n", 1),
    "aligned": FRAME.to_string(index=False, col_space=12),
    "single spaces": FRAME.to_csv(index=False, sep=" "),
    "units in words": CSV.replace("\n", "\nmetres,g,s,kelvin,text\n", 1),
    "joined files": FRAME[:20].to_csv(index=False) + FRAME[20:].to_csv(index=False),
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
        ("400.5,401.0,401.5\n" + "".join(f"0.{n},1.{n},2.{n}7\n" for n in range(30)), "data.header"),
        ("400.5,412\n" + "".join(f"0.{n},1.{n}\n" for n in range(30)), "data.header"),
        (CSV.replace("Größe 3\n", '"3 inch\n').replace("Größe 30\n", '"30 inch\n'), "line 5: a quote opens"),
        (CSV.replace("Größe 3\n", '"\n').replace("Größe 30\n", '"\n'), "line 5: a quote opens"),
        (CSV.replace("Größe 3\n", '"3 inch\n'), "line 5: a quote"),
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


NUMBERS = st.sampled_from(["1.5", "-2", "30", "4e2", "", "NA"])
WORDS = st.text(' ab1,;"#\t', max_size=5)
ROWS = st.lists(st.tuples(NUMBERS, NUMBERS, WORDS) | st.just(("", "", "")), max_size=12)
PLAIN = [(f"{n}.25", f"{n % 7}", "x") for n in range(15)]


def read_back(folder, text):
    (folder / "t.csv").write_text(text)
    return open_table(folder / "t.csv", Data())


@given(ROWS, ROWS, st.sampled_from(",;\t"), st.sampled_from(["", "\n", "\nmore, words\n"]))
def test_every_row_of_a_well_formed_file_is_read_in_order(tmp_path, above, below, delimiter, ending):
    rows, text = [(a, b, words and words + ending) for a, b, words in above + PLAIN + below], io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("a", "b", "c"), *rows])
    table = read_back(tmp_path, text.getvalue())
    assert list(zip(table.texts("a"), table.texts("b"), strict=True)) == [row[:2] for row in rows]


@given(ROWS, ROWS, st.sampled_from(",;\t"))
def test_a_file_written_without_quoting_keeps_every_row_or_is_refused(tmp_path, above, below, delimiter):
    rows = [("a", "b", "c"), *above, *PLAIN, *below]
    try:
        table = read_back(tmp_path, "".join(delimiter.join(row) + "\n" for row in rows))
    except InputError:
        assert any(mark in row[2] for row in rows for mark in (delimiter, '"'))
    else:
        assert table.lines.tolist() == list(range(2, len(rows) + 1))


def test_rows_that_look_like_comments_or_like_several_cells(tmp_path):
    assert read_back(tmp_path, "#,a,b\n#0,1.5,2\n#1,2.5,3\n2,0.5,9\n").texts("#") == ["#0", "#1", "2"]
    texts = [f"order {n}, of {n % 7}; late" for n in range(30)]
    (tmp_path / "t.csv").write_text("\n".join(["body", *texts]))
    assert open_table(tmp_path / "t.csv", Data(text="body")).texts("body") == texts


@pytest.mark.parametrize("header", [True, False])
def test_a_list_in_every_row_is_no_delimiter(tmp_path, header):
    text = blobs(400)[0].assign(tags="a;b|c").to_csv(index=False, header=header)
    assert len(read_back(tmp_path, text).columns) == 5


def test_stray_quotes_in_a_tsv_are_text(tmp_path):
    names = [f'"{n} inch' if n in (3, 30) else f"r{n}" for n in range(40)]
    text = FRAME.assign(name=names).to_csv(sep="\t", index=False, quoting=csv.QUOTE_NONE)
    assert read_back(tmp_path, text).texts("name") == names


@pytest.mark.parametrize("line", [",,,,", ",,", "NA", "NA,NA,NA,NA,NA"])
def test_a_line_without_values_keeps_its_place(tmp_path, line):
    lines = CSV.splitlines()
    (tmp_path / "t.csv").write_text("\n".join([lines[0], line, *lines[1:9], line, *lines[9:], line]))
    assert features(tmp_path / "t.csv").origin.tolist() == [-1, *range(8), -1, *range(8, 40), -1]


@pytest.mark.parametrize("objects", ["Cell,Cell,Nucleus,Nucleus,Image", "Cell,,Nucleus,,Image"])
def test_two_header_rows_are_joined(tmp_path, objects):
    table = read_back(tmp_path, f"{objects}\nArea,Width,Area,Width,File\n" + CSV.partition("\n")[2])
    assert list(table.columns) == ["Cell_Area", "Cell_Width", "Nucleus_Area", "Nucleus_Width", "Image_File"]
    assert len(table) == 40


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rb"<fill>.*?</fill>", b"<fill/>"),
        (
            rb"http://schemas.openxmlformats.org/(\w+)/2006/(main|relationships)(?<!package/2006/relationships)",
            rb"http://purl.oclc.org/ooxml/\1/\2",
        ),
    ],
    ids=["empty fill", "strict"],
)
def test_workbooks_of_other_writers(tmp_path, old, new):
    with zipfile.ZipFile(save(tmp_path, "t.xlsx")) as usual, zipfile.ZipFile(tmp_path / "other.xlsx", "w") as other:
        for name in usual.namelist():
            other.writestr(name, re.sub(old, new, usual.read(name)))
    assert features(tmp_path / "other.xlsx").matrix.tolist() == FRAME.iloc[:, :4].to_numpy(np.float32).tolist()


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "npy", "npz", "h5ad", "fits", "ecsv", "vot", "fcs"])
def test_a_damaged_file_gives_one_message(tmp_path, ending):
    (tmp_path / f"t.{ending}").write_text("not what it seems")
    with pytest.raises(InputError, match=f"cannot read it as .{ending}"):
        features(tmp_path / f"t.{ending}")


def test_a_table_past_a_limit_is_refused_unread(tmp_path):
    np.lib.format.open_memmap(tmp_path / "t.npy", "w+", np.uint8, (limits.MAX_ROWS + 1, 2))
    (tmp_path / "t.csv").write_text(
        (",".join(f"c{n}" for n in range(limits.MAX_COLUMNS + 1)) + "\n") + "1," * limits.MAX_COLUMNS + "1\n"
    )
    for name in ("t.npy", "t.csv"):
        with pytest.raises(InputError, match="past the limit"):
            features(tmp_path / name)
