"""Which columns become features, ids and labels, from the command line's options to a study."""

import time

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from embedtrust.cli._inputs import load_study
from embedtrust.cli._options import parse_options
from embedtrust.cli._screen import Screen

N = 60
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(N, 3)).round(4), columns=list("abc"))
ORDER = RNG.permutation(N)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(frame=None, options="", name="t.csv"):
    if frame is not None:
        frame.to_csv(name, index=False)
    words = ["audit", name, "--keep-scale", "--out", "out", *options.split()]
    return load_study(parse_options(words), Screen())


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sample_id", ORDER * 37),
        ("objID", ORDER * 37),
        ("specimen", ORDER + 100),
        ("gaia", ORDER * 1001 + 4295806720123456789),
        ("seurat_clusters", ORDER % 5),
        ("RNA_snn_res.0.5", ORDER % 5),
        ("Batch", ORDER % 2),
        ("class", np.where(ORDER < 9, ORDER % 3, np.nan)),
    ],
)
def test_ids_and_codes_are_left_out_and_listed(capsys, name, values):
    table = DATA.assign(**{name: values})
    assert load(table).features == ["a", "b", "c"]
    assert f"Left out {name} as ids or codes" in capsys.readouterr().out
    assert load(table, f"--features *,{name} --bad-values fill").features[-1] == name


def test_a_first_column_of_long_ids_names_the_rows():
    ids = (ORDER + 4295806720123456789).tolist()
    assert list(load(DATA.set_axis(ids).reset_index(names="source_id")).rows.ids) == [
        *map(str, ids)
    ]


@pytest.mark.parametrize(
    "name",
    [
        "counts",
        "n_clusters",
        "cluster_size",
        "lipid",
        "ID2",
        "age",
        "reads_per_sample",
        "n_sample",
        "cells_in_cluster",
        "reads_on_target",
        "species_3",
    ],
)
@pytest.mark.parametrize("values", [ORDER % 4, ORDER**3, np.where(ORDER, ORDER % 9, 99)])
def test_counts_stay_features_and_are_named(capsys, name, values):
    np.testing.assert_array_equal(load(DATA.assign(**{name: values})).rows.X[:, 3], values)
    assert f"whole numbers in {name}" in capsys.readouterr().out


def test_every_gene_of_an_h5ad_is_a_feature():
    genes = pd.DataFrame({"ID": ORDER, "TYPE": ORDER % 3, "CD4": ORDER % 7}, dtype="float32")
    AnnData(genes.rename(index="cell{}".format)).write_h5ad("t.h5ad")
    assert load(options="--exclude CD4", name="t.h5ad").features == ["ID", "TYPE"]


@pytest.mark.parametrize("code", [-999, -9999, -99.9, 99, 99.99, -32768])
def test_a_sentinel_is_a_bad_value_unless_a_range_takes_it_in(code):
    table = DATA.assign(b=DATA["b"].mask(DATA.index == 4, code))
    with pytest.raises(ValueError, match=f"'b', row 5: the value is {code}, a code .* --range"):
        load(table)
    assert list(np.flatnonzero(~load(table, "--bad-values drop").rows.kept)) == [4]
    assert load(table, "--range b=-1e5:1e5").rows.X[4, 1] == code
    table[4:5].to_csv("new.csv", index=False)
    assert load(DATA, "--new new.csv --bad-values drop").new.rows.refused[0]


@pytest.mark.parametrize("code", [-9999.99, -99999999, 9.96921e36, -3.4028235e38, -(2**31)])
def test_the_fill_values_of_binary_formats_are_bad_values(code):
    with pytest.raises(ValueError, match="a code for no value"):
        load(DATA.assign(b=DATA["b"].mask(DATA.index == 4, code)))


@pytest.mark.parametrize("code", [-1, -888, 65535])
def test_a_far_value_that_repeats_is_used_and_named(capsys, code):
    table = DATA.assign(b=(1 + DATA["b"] / 100).mask(DATA.index < 3, code))
    assert load(table).rows.X[0, 1] == code
    assert f"far from all others: {code} in b" in capsys.readouterr().out
    load(table, "--range b=-1e5:1e5")
    load(DATA.clip(-1, 1))
    assert "far from" not in capsys.readouterr().out


def test_a_code_among_counts_is_named(capsys):
    counts = (DATA.abs() * 50).astype(int)
    load(counts)
    assert "whole numbers" not in capsys.readouterr().out
    load(counts.assign(site=ORDER % 3))
    assert "whole numbers in site as" in capsys.readouterr().out


@pytest.mark.parametrize("value", [1e5, 1e6, 1e8, -1e8])
def test_a_round_number_is_not_a_row_of_nines(value):
    assert load(DATA.assign(b=DATA["b"].mask(DATA.index == 4, value))).rows.X[4, 1] == value


def test_nines_among_their_like_are_values():
    values = np.r_[-999, 999, 99, np.linspace(-900, 900, N - 3)]
    assert list(load(DATA.assign(b=values)).rows.X[:3, 1]) == [-999, 999, 99]


@pytest.mark.parametrize("placeholder", ["Unknown", "None", "unassigned", "-999", "255"])
def test_a_placeholder_is_no_class_unless_the_priors_name_it(placeholder):
    table = DATA.assign(y=["0", "1"] + [placeholder] * (N - 2))
    study = load(table, "--label y")
    assert list(study.rows.labels) == ["0", "1"] + [""] * (N - 2)
    study = load(table, f"--label y --priors 0=1,1=1,{placeholder.lower()}=1")
    assert list(study.rows.labels[2:]) == [placeholder.lower()] * (N - 2)


def test_a_group_may_be_called_unknown():
    assert set(load(DATA.assign(g=["Unknown", "x"] * 30), "--groups g").groups) == {"Unknown", "x"}


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("sorted_file", ["t.csv", "map.csv"])
def test_a_map_is_joined_by_saved_row_numbers(first, sorted_file):
    table = DATA.set_axis(DATA.index + first)
    for name, frame in {"t.csv": table, "map.csv": table[["a", "b"]]}.items():
        (frame.iloc[ORDER] if name == sorted_file else frame).to_csv(name)
    study = load(options="--embedding-file map.csv")
    np.testing.assert_array_equal(study.embedding, study.rows.X[:, :2])
    if sorted_file == "t.csv":
        assert list(study.rows.ids) == [str(i + first) for i in ORDER]


@pytest.mark.parametrize(
    ("rows", "message"), [(ORDER, "better by row order"), (ORDER[:40], "number their rows")]
)
def test_a_map_that_was_numbered_afresh_is_not_joined_by_its_numbers(rows, message):
    DATA.iloc[rows].to_csv("t.csv")
    fresh = DATA.iloc[rows, :2].reset_index(drop=True)
    fresh.to_csv("map.csv")
    with pytest.raises(ValueError, match=message):
        load(options="--embedding-file map.csv --bad-values drop")
    fresh.to_csv("map.csv", index=False)
    np.testing.assert_array_equal(load(options="--embedding-file map.csv").embedding, fresh)


@pytest.mark.parametrize(
    ("ours", "theirs", "keys"),
    [
        ("cell", "cell", [f"c{i}" for i in range(N)]),
        ("cell", "barcode", [f"c{i}" for i in range(N)]),
        ("MRN", "MRN", np.arange(N) * 37),
        ("specimen", "specimen", np.arange(N) + 1),
    ],
)
def test_a_map_is_joined_by_ids_in_any_column(capsys, ours, theirs, keys):
    DATA[["a", "b"]].assign(**{theirs: keys}).iloc[ORDER].to_csv("map.csv", index=False)
    study = load(DATA.assign(**{ours: keys}), "--embedding-file map.csv")
    np.testing.assert_array_equal(study.embedding, DATA[["a", "b"]])
    assert f"matched to the table by {theirs!r}" in capsys.readouterr().out


def test_one_stray_id_does_not_leave_a_map_to_row_order():
    keys = [f"c{i}" for i in range(N)]
    DATA[["a", "b"]].assign(cell=["x", *keys[1:]]).iloc[ORDER].to_csv("map.csv", index=False)
    with pytest.raises(ValueError, match=r"missing or not numbers for the rows 1\."):
        load(DATA.assign(cell=keys), "--embedding-file map.csv")


def test_whole_numbers_beside_a_map_are_neither_an_axis_nor_another_columns_ids(capsys):
    DATA[["a", "b"]].assign(k=ORDER % 3, n=np.arange(N)).to_csv("map.csv", index=False)
    study = load(DATA.assign(rank=ORDER), "--embedding-file map.csv")
    np.testing.assert_array_equal(study.embedding, DATA[["a", "b"]])
    assert "Coordinates: a, b\n" in capsys.readouterr().out


def test_time_is_linear_in_the_columns():
    def seconds(width):
        pd.DataFrame(RNG.normal(size=(20, width))).add_prefix("g").to_csv("t.csv", index=False)
        start = time.process_time()
        assert load().rows.X.shape == (20, width)
        return time.process_time() - start

    assert seconds(8000) < 24 * seconds(800)


def test_options_for_other_files_or_sizes_are_refused(capsys):
    with pytest.raises(ValueError, match=r"--neighbors-key is for \.h5ad"):
        load(DATA, "--neighbors-key scvi")
    with pytest.raises(SystemExit):
        load(DATA, "--local-neighborhood 2")
    assert "from 3" in capsys.readouterr().err
    assert (
        parse_options(["demo", "--out", "o", "--permute", "centred-rows"]).permute == "centred-rows"
    )
