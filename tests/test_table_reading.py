"""Every way of saving one small table gives that table, or an error that names the cure."""

import csv
import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn
from astropy.table import Table as AstropyTable
from hypothesis import given, settings
from hypothesis import strategies as st

from embedtrust._io.tables import Dialect, FeatureRecipe, add_ids, choose_features, read_table

CLEAN = pd.DataFrame(
    {
        "name": ["007", "010", "1e3", "NA"],
        "t90": [5.376, 40.192, 1259.5, 0.1 + 0.2],
        "fluence": [6.7648e-07, 1.8139e-06, 0.25, -5.5],
        "kind": ["MS", "", "NSM", ""],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines()


def features(table, roles=None):
    columns, _ = choose_features(table, [], [], roles or {})
    return columns, FeatureRecipe(columns, scale="none").apply(table, table.ids(None))[0]


def assert_clean(path, dialect=None):
    table = read_table(path, dialect, text_columns=["name", "kind"])
    assert list(table.ids("name")) == list(CLEAN["name"])
    assert list(table.text("kind")) == list(CLEAN["kind"])
    _, X = features(table, {table.find("name"): "id"})
    np.testing.assert_array_equal(X, CLEAN[["t90", "fluence"]])
    return table


def save(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def lines(*rows):
    return "\n".join(rows) + "\n"


FORMS = {
    "commas": CSV,
    "tabs": CSV.replace(",", "\t"),
    "semicolons": CSV.replace(",", ";"),
    "padded pipes": CSV.replace(",", "  | "),
    "boxed": lines(
        *(f"|{row}|" for row in (HEADER, "---,---,---,---", *ROWS, "---,---,---,---"))
    ).replace(",", "|"),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "all quoted": CLEAN.to_csv(index=False, quoting=1),
    "byte-order mark": "\ufeff" + CSV,
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "title": "Bursts, 2008 to 2025\n\n" + CSV,
    "padded title": "Bursts,,,\n,,,\n" + CSV,
    "title as wide as the table": "Bursts, fluxes, and more, by us\n" + CSV,
    "title with a stray quote": '"5 inch plates\n' + CSV,
    "comments": "# made by: a, b, c, d\n# units; s\n" + CSV + "# end\n",
    "commented header": "# " + CSV,
    "footer": CSV + "\nNumber of rows:    4\nNumber of columns: 4\n\n",
    "padded footer": CSV + ",,,\nSource: our survey,,,\n",
    "footer with commas": CSV + "Source: A, B, C, D, E, 2024\n",
    "total": CSV + "Total,1305.4,-5.2,\n",
    "blank rows": lines(HEADER, "", ROWS[0], ",,,", " , , , ", "  ", *ROWS[1:], ",,,"),
    "saved index": CLEAN.set_axis([7, 3, 9, 4]).to_csv(),
    "index saved twice": CLEAN.reset_index(names="Unnamed: 0").to_csv(),
    "reset index": CLEAN.set_axis([7, 3, 9, 4]).reset_index().to_csv(index=False),
    "R row names": lines(HEADER, *(f'"{2 * i}",{row}' for i, row in enumerate(ROWS))),
    "separator after each row": lines(HEADER, *(f"{row}," for row in ROWS)),
    "separator after each line": CSV.replace("\n", ",\n"),
    "case and spaces": lines(" Name ,T90, Fluence,KIND ", *ROWS),
    "typographic minus": CSV.replace("-5.5", "\u22125.5"),
    "Fortran exponent": CSV.replace("e-07", "D-07"),
    "spaces": CSV.replace(",\n", ',""\n').replace(",", " "),
    "aligned with spaces and tabs": CSV.replace(",", "  \t ").replace("\n", "\n ").expandtabs(3),
    "spaces under a comment": "# name of each burst\n" + CSV.replace(",", " "),
    "rows that end before their label": CSV.replace(",\n", "\n"),
    "units": lines(HEADER, ",s,erg/cm2,", *ROWS),
    "units and a rule": lines(HEADER, "-,s,erg,-", "---,---,---,---", *ROWS),
    "groups above the names": "Burst,Values,,\n" + CSV,
    "comment among the rows": lines(HEADER, *ROWS[:2], "# second night", *ROWS[2:]),
    "summary set apart": CSV + "\nMean,1.5,2.5,\nSD,1,2,\nCV,3,4,\n",
    "code fence": f"```csv\n{CSV}```\n",
    "thousands": CSV.replace("1259.5", '"1,259.5"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(tmp_path, form):
    assert_clean(save(tmp_path, FORMS[form]))


@pytest.mark.parametrize("form", [form for form in FORMS if "as wide" not in form])
def test_text_forms_with_no_column_named(tmp_path, form):
    table = read_table(save(tmp_path, FORMS[form]))
    np.testing.assert_array_equal(table.numbers("t90"), CLEAN["t90"])


def test_what_is_passed_over_is_reported(tmp_path):
    table = assert_clean(save(tmp_path, "My bursts\n" + CSV + "Total,1,2,\n"))
    assert table.notes == [
        "table.csv: passed over the title 'My bursts'.",
        "table.csv: passed over the footer 'Total,1,2'.",
    ]


def test_a_long_table_keeps_every_row_between_title_and_footer(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 4)), columns=list("abcd"))
    text = "Title\n" + frame.to_csv(index=False, sep=";", decimal=",") + "\n3000 rows in all\n"
    np.testing.assert_array_equal(features(read_table(save(tmp_path, text)))[1], frame)


@pytest.mark.parametrize(
    ("before", "within", "after"),
    [("\ufeff", "", ""), ("Title\r\n", "", ""), ("", ";;\r\n", ""), ("", "", "That is all\r\n")],
)
def test_a_large_file_is_read_as_a_small_one_is(tmp_path, before, within, after):
    half = f"007;1,5;{'x' * 1000}\r\n" * 4100
    text = f"{before}name;u;note\r\n{half}{within}{half}{after}"
    table = read_table(save(tmp_path, text), text_columns=["name"])
    assert list(table.text("name")) == ["007"] * 8200
    assert list(table.numbers("u")) == [1.5] * 8200


@pytest.mark.parametrize("last", ["b9,,", "b9,null,null", "NaN,NaN,NaN"])
def test_a_faulty_last_row_is_not_taken_for_a_footer(tmp_path, last):
    table = read_table(save(tmp_path, lines("name,u,v", "b1,1.5,2", "b2,2.5,7", last)))
    with pytest.raises(ValueError, match="column 'v', row 3: the value is missing"):
        features(table)


def test_a_row_of_nan_is_not_a_blank_row(tmp_path):
    table = read_table(save(tmp_path, lines("u,v", "1.5,2", ",", "nan,nan", "2.5,7")))
    np.testing.assert_array_equal(table.numbers("u"), [1.5, np.nan, 2.5])
    assert table.notes == ["table.csv: passed over rows of empty cells (1)."]


def test_a_column_of_mostly_dots_has_gaps_and_is_not_text(tmp_path):
    with pytest.raises(ValueError, match="'v', row 1: the value is missing"):
        features(read_table(save(tmp_path, lines("u,w,v", "1.5,1,.", "2.5,4,.", "3.5,2,7.5"))))


def test_a_hash_above_row_numbers_is_a_name(tmp_path):
    table = read_table(save(tmp_path, lines("# u v", "1 2.5 3", "2 7.5 8")))
    assert list(table.numbers("u")) == [2.5, 7.5]


def test_a_huge_cell_is_read_and_the_limit_of_other_readers_stays(tmp_path):
    table = read_table(save(tmp_path, lines("u,note", "1.5," + "x" * 200_000, "2.5,y")))
    assert len(table) == 2
    assert csv.field_size_limit() < 200_000


@pytest.mark.parametrize(
    ("fault", "message"),
    [("b,1.5", "line 302 has 2"), ("b,1,2,3", "line 302 has 4"), ('"b,1,2\nc",3,4', "line 302")],
)
def test_a_fault_far_down_is_found(tmp_path, fault, message):
    rows = [f"b{i},{i}.5,2" for i in range(300)]
    with pytest.raises(ValueError, match=message):
        read_table(save(tmp_path, lines("name,u,v", *rows, fault, *rows)))
    assert len(read_table(save(tmp_path, lines("name,u,v", *rows, "# a,b,c", ",,", *rows)))) == 600


def test_gzip(tmp_path):
    assert_clean(save(tmp_path, gzip.compress(CSV.encode()), "table.csv.gz"))


@pytest.mark.parametrize(("mark", "expected"), [(",", [1.234, 12.5]), (".", [1234, 12500])])
def test_a_doubtful_comma_is_the_users_to_settle(tmp_path, mark, expected):
    path = save(tmp_path, "a;b\n1,234;7\n12,500;3\n")
    with pytest.raises(ValueError, match=r"column 'a', row 1: '1,234'.*--decimal"):
        features(read_table(path))
    np.testing.assert_array_equal(read_table(path, Dialect(decimal=mark)).numbers("a"), expected)


def test_a_point_before_an_exponent_never_separates_thousands(tmp_path):
    table = read_table(save(tmp_path, "a;b\n1,5;6.333e-06\n2,25;0,5\n3,5;1.234,5\n"))
    np.testing.assert_array_equal(table.numbers("b"), [6.333e-06, 0.5, 1234.5])


@pytest.mark.parametrize("separator", ";\t")
def test_a_doubtful_point_is_the_users_to_settle(tmp_path, separator):
    path = save(tmp_path, "a;b\n4.984;700\n908;3\n".replace(";", separator))
    with pytest.raises(ValueError, match=r"column 'a', row 1: '4.984'.*--decimal"):
        features(read_table(path))
    assert list(read_table(path, Dialect(decimal=",")).numbers("a")) == [4984, 908]
    assert list(read_table(path, Dialect(decimal=".")).numbers("a")) == [4.984, 908]
    proven = save(tmp_path, "a;b\n4.984;0.7\n908;3\n".replace(";", separator))
    assert list(read_table(proven).numbers("a")) == [4.984, 908]


def test_a_workbooks_own_numbers_have_no_decimal_mark(tmp_path):
    pd.DataFrame({"a": [1.134, 908, "1.134", "2,5"], "b": 7}).to_excel(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", Dialect(decimal=","))
    assert list(table.numbers("a")) == [1.134, 908, 1134, 2.5]


@pytest.mark.parametrize("name", ["#x", '"two\nlines"', '"a, b"', '5"'])
@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_whole_row_is_data_whatever_its_id(tmp_path, name, position):
    rows = ["b1,1.5,2", "b2,2.5,7"]
    rows.insert(position, f"{name},9.5,8")
    table = read_table(save(tmp_path, lines("name,u,v", *rows)))
    assert len(table) == 3
    assert table.numbers("u")[position] == 9.5


def test_a_first_row_of_gaps_is_neither_header_nor_units(tmp_path):
    text = lines('"u"\t"v"\t"w"', '"a"\tNA\tNA\t0.5', '"b"\t1.5\t2\t3', '"c"\t4\t5.5\t6')
    table = read_table(save(tmp_path, text))
    assert list(table.ids(table.guess_id_column())) == ["a", "b", "c"]
    np.testing.assert_array_equal(table.numbers("u"), [np.nan, 1.5, 4])


@pytest.mark.parametrize("title", ["", "Known bursts\n\n", "# a, b\n"])
def test_a_table_of_text_alone(tmp_path, title):
    table = read_table(save(tmp_path, title + lines(",kind", "a,type 1", "b,", "c,long")))
    assert list(table.text("kind")) == ["type 1", "", "long"]


def test_measurements_with_their_unit_are_not_passed_over_as_text(tmp_path):
    rows = [f"{i}.5 s,{i % 2}.5 mg,{i * i}.25" for i in range(12)]
    with pytest.raises(ValueError, match=r"'0.5 s', not a number \(12 [^\n]*\nPass"):
        features(read_table(save(tmp_path, lines("t90,dose,u", *rows))))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_the_users_to_name(tmp_path, encoding):
    path = save(tmp_path, ("Sursauts é\n" + CSV).encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        read_table(path)
    assert_clean(path, Dialect(encoding=encoding))


def test_a_first_line_of_numbers_is_the_users_to_settle(tmp_path):
    path = save(tmp_path, "400,410\n1.5,2\n3,4.5\n")
    with pytest.raises(ValueError, match="--header-line"):
        read_table(path)
    assert read_table(path, Dialect(header_line=1)).columns == ["400", "410"]
    assert list(read_table(path, Dialect(header_line=0)).numbers("column1")) == [400, 1.5, 3]


def test_the_columns_of_a_saved_array(tmp_path):
    X = np.random.default_rng(0).normal(size=(5, 3))
    np.testing.assert_array_equal(
        features(read_table(save(tmp_path, pd.DataFrame(X).to_csv())))[1], X
    )


def test_numbers_with_leading_zeros_are_ids_without_being_named(tmp_path):
    table = read_table(save(tmp_path, "trigger,u\n080714086,2.5\n190610834,7\n"))
    assert list(table.ids(table.guess_id_column())) == ["080714086", "190610834"]
    assert features(table)[0] == ["u"]


def test_a_spectral_index_is_a_feature(tmp_path):
    assert features(read_table(save(tmp_path, "index,u\n-1.5,2\n0.3,7\n")))[0] == ["index", "u"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        ("a,a\n1,2\n3,4\n", "more than one column called a"),
        (lines("Title", HEADER, *ROWS[:2], ROWS[2] + ",9,9", ROWS[3]), "line 5 has 6 cells"),
        (lines("name,u,v", "b1,1.5,2", "b2,2.5,7", "b9,1.5"), "line 4 has 2 cells"),
        (lines("name,u,v", "b1,1.5,2", "b2,2.5,7", "b9"), "line 4 has 1 cells"),
        (lines("name u v", "b1 1.5 2", "b2 7", "b3 2.5 7"), "line 3 has 2 cells"),
        (lines("# t90 (s) flux", "1.5 2", "2.5 7"), "line 2 has 2 cells, and the header 3"),
        (lines("# u v", "1.5 2 3", "2.5 7 8"), "line 2 has 3 cells, and the header 2"),
        (lines("u v", "1.5 2 3", "2.5 7 8"), "line 2 has 3 cells, and the header 2"),
        (lines("u,v,note", '1.5,2,"bright', "2.5,7,ok", '3.5,8,5"', "4,9,ok"), "line 2 .* line 4"),
        (lines("u,a,b,v", "1,x,y,2", '3,"x,y",4', "5,x,y,6"), "line 3 has 3 cells"),
        (CSV + "mean,1.5,2.5,MS\n", "'mean' at its end could be data or a summary"),
        (CSV + "Mean,1.5,2.5,\nSD,1,2,\n", "'Mean' at its end"),
        (CSV + "mean,1.5,2.5,\nCV,1,2,\n", "'mean' at its end"),
        (lines("u,v,name", "1.5,2,a", "2.5,7,b", "4,9,Total"), "'Total' at its end"),
        (lines("name,u", *(f"b{i},{i}.5" for i in range(9)), ",4.5"), "with no name at its end"),
        (lines(HEADER, ROWS[0] + ",9", *ROWS[1:]), "not an even table"),
    ],
)
def test_broken_text(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(tmp_path, text))


@pytest.mark.parametrize("name", ["Overall", "Mittelwert", None])
@pytest.mark.parametrize("digits", [2, 15])
@pytest.mark.parametrize("summary", ["sum", "mean", "mean std", "count mean"])
def test_a_computed_row_is_no_data_whatever_its_name(tmp_path, name, digits, summary):
    frame = pd.DataFrame(np.random.default_rng(0).normal(5, size=(40, 3)), columns=list("abc"))
    computed = frame.agg(summary.split()).round(digits).reset_index(drop=True)
    both = pd.concat([frame.rename("s{}".format), computed.rename(lambda i: f"{name} {i}")])
    with pytest.raises(
        ValueError, match=f"holds the columns' {'sum' if summary == 'sum' else 'mean'}s"
    ):
        read_table(save(tmp_path, both.to_csv(index=bool(name))))


def test_a_last_row_of_sparse_counts_is_no_sum(tmp_path):
    rows = ["1,0,0", *["0,0,0"] * 12, "1,0,0", "0,1,1"]
    assert len(read_table(save(tmp_path, lines("u,v,w", *rows)))) == 15


def test_rows_filled_in_with_the_means_are_data(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
    filled = frame.reindex(range(42)).fillna(frame.mean())
    assert len(read_table(save(tmp_path, filled.to_csv()))) == 42


def test_a_workbook_opens_on_its_data_sheet(tmp_path):
    path = tmp_path / "table.xlsx"
    rounded = CLEAN.assign(t90=CLEAN["t90"].map(repr))  # Typed as text, with every digit.
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["Search results", None], ["Rows:", 4]]).to_excel(book, sheet_name="About")
        rounded.to_excel(book, sheet_name="bursts", startrow=2, startcol=1, index=False)
        book.sheets["bursts"]["A1"] = "A title"
    assert "read the sheet 'bursts'" in assert_clean(path).notes[0]

    with pd.ExcelWriter(path, mode="a") as book:
        rounded.head(3).to_excel(book, sheet_name="more", index=False)
    with pytest.raises(ValueError, match=r"bursts, more\. Pass --sheet"):
        read_table(path, text_columns=["name"])
    assert_clean(path, Dialect(sheet="Bursts"))


@pytest.mark.parametrize("frame", [CLEAN, CLEAN.set_index("name"), CLEAN.set_axis([7, 3, 9, 4])])
def test_parquet(tmp_path, frame):
    frame.to_parquet(tmp_path / "table.parquet")
    assert_clean(tmp_path / "table.parquet")


def test_a_parquet_folder_with_a_column_of_vectors(tmp_path):
    vectors = [[1.5, 2], None, [5, 6.5]]
    frame = pd.DataFrame({"z": vectors, "tags": [[1], [1, 2], []], "part": [1, 1, 2]})
    frame.to_parquet(tmp_path / "parts", partition_cols=["part"], index=False)
    table = read_table(tmp_path / "parts")
    assert choose_features(table, [], [], {}) == (["z_1", "z_2"], {"tags": "text", "part": "codes"})
    np.testing.assert_array_equal(table.numbers("z_2"), [2, np.nan, 6.5])


@pytest.mark.parametrize("name", ["fits", "votable", "ascii.ecsv"])
def test_a_table_of_vectors_alone(tmp_path, name):
    AstropyTable({"z": [[1.5, 2], [3, 4]]}).write(tmp_path / f"table.{name}", format=name)
    assert features(read_table(tmp_path / f"table.{name}"))[1].tolist() == [[1.5, 2], [3, 4]]


def test_a_fits_null_is_missing_though_its_column_is_scaled(tmp_path):
    unit = fits.BinTableHDU.from_columns([fits.Column("s", "J", null=-7, array=[-7, 0, 50])])
    unit.writeto(tmp_path / "t.fits")
    for key, value in {"TSCAL1": 0.01, "TZERO1": 5.0}.items():
        fits.setval(tmp_path / "t.fits", key, value=value, ext=1)
    np.testing.assert_array_equal(read_table(tmp_path / "t.fits").numbers("s"), [np.nan, 5, 5.5])


def test_nulls_and_blanks_in_an_ascii_fits_table_are_missing(tmp_path):
    columns = [
        fits.Column("t", "F6.2", null="NULL", array=[111.25, 2.5, 3.5]),
        fits.Column("n", "I4", array=[4, 7777, 0]),
    ]
    fits.TableHDU.from_columns(columns).writeto(path := tmp_path / "t.fits")
    path.write_bytes(path.read_bytes().replace(b"111.25", b"NULL  ").replace(b"7777", b"    "))
    table = read_table(path)
    np.testing.assert_array_equal(table.numbers("t"), [np.nan, 2.5, 3.5])
    np.testing.assert_array_equal(table.numbers("n"), [4, np.nan, 0])


def test_fits(tmp_path):
    path = tmp_path / "table.fits"
    AstropyTable({name.upper(): list(column) for name, column in CLEAN.items()}).write(path)
    assert_clean(path)

    vectors = AstropyTable({"z": [[1.0, 2], [3, 4]], "n": MaskedColumn([5, 6], mask=[0, 1])})
    vectors.meta["EXTNAME"] = "LATENT"
    with fits.open(path, mode="append") as units:
        units.append(fits.table_to_hdu(vectors))
    with pytest.raises(ValueError, match="2 LATENT; pass --sheet"):
        read_table(path)
    table = read_table(path, Dialect(sheet="latent"))
    assert table.columns == ["z_1", "z_2", "n"]
    np.testing.assert_array_equal(
        [table.numbers(name) for name in table.columns], [[1, 3], [2, 4], [5, np.nan]]
    )


@pytest.mark.parametrize("header", [[], ["name"]])
def test_an_array_with_a_file_of_ids(tmp_path, header):
    np.save(tmp_path / "X.npy", CLEAN[["t90", "fluence"]].to_numpy())
    table = read_table(tmp_path / "X.npy")
    with pytest.raises(ValueError, match=r"has 5 ids but .* 4 rows"):
        add_ids(table, save(tmp_path, lines("x", *CLEAN["name"]), "ids.txt"), "id")
    add_ids(table, save(tmp_path, lines(*header, *CLEAN["name"]), "ids.txt"), "id")
    assert list(table.ids(table.guess_id_column())) == list(CLEAN["name"])
    np.testing.assert_array_equal(features(table, {"id": "id"})[1], CLEAN[["t90", "fluence"]])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "fits", "npy", "csv.gz"])
def test_a_damaged_or_absent_file_is_named(tmp_path, suffix):
    with pytest.raises(ValueError, match=f"table.{suffix} does not exist"):
        read_table(tmp_path / f"table.{suffix}")
    with pytest.raises(ValueError, match=f"Cannot read .*table.{suffix}"):
        read_table(save(tmp_path, CSV, f"table.{suffix}"))


def test_a_missing_extra_is_explained(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "astropy", None)
    with pytest.raises(ValueError, match=r"pip install 'embedtrust\[fits\]'"):
        read_table(save(tmp_path, CSV, "table.fits"))


CELLS = st.sampled_from(
    ["", " ", "a", "b c", "id", "index", "0", "1", "2", "-2.5", "1,5", "1,234", "1e999", "NaN", "#",
     '"', '""', "---", "Total", "True", "é", "\u00b2", "9" * 30, "\0", "\r", "\x0c"]
)  # fmt: skip
TEXTS = st.builds(
    lambda rows, separator: "\n".join(map(separator.join, rows)).encode(),
    st.lists(st.lists(CELLS, max_size=4), max_size=6),
    st.sampled_from(",;|\t"),
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.one_of(TEXTS, TEXTS, st.binary(max_size=40)), st.sampled_from(["stop", "drop", "fill"]))
def test_any_file_loads_or_gets_a_message_that_names_it(tmp_path_factory, content, bad_values):
    path = save(tmp_path_factory.getbasetemp(), content, "any.csv")
    try:
        table = read_table(path)
        columns, _ = choose_features(table, [], [], {})
        recipe = FeatureRecipe(columns, bad_values=bad_values, scale="standard")
        X, problems = recipe.apply(table, table.ids(table.guess_id_column()))
    except ValueError as error:
        message = str(error)
    else:
        assert X.shape == (len(table), len(columns))
        assert np.isfinite(X[problems == ""]).all()
        return
    assert "any.csv" in message


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=1, max_size=6),
    st.sampled_from(",;|\t"),
    st.sampled_from(".,"),
    st.booleans(),
)
def test_saved_numbers_are_never_misread(tmp_path_factory, rows, separator, decimal, index):
    text = pd.DataFrame(rows, columns=["u", "v"]).to_csv(
        sep=separator, decimal=decimal, index=index
    )
    table = read_table(save(tmp_path_factory.getbasetemp(), text, "saved.csv"))
    # With a range, a drawn -9999 is a number like any other.
    recipe = FeatureRecipe(["u", "v"], ranges=dict.fromkeys("uv", (-1e9, 1e9)), scale="none")
    try:
        assert choose_features(table, [], [], {})[0] == ["u", "v"]
        X = recipe.apply(table, table.ids(None))[0]
    except ValueError as error:
        message = str(error)
    else:
        np.testing.assert_array_equal(X, rows)
        return
    assert "--decimal" in message
