"""From a table's columns to features and labels, and back to CSV."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.decomposition import PCA

from embedtrust._io.tables import (
    FeatureRecipe,
    Table,
    choose_features,
    join_labels,
    tidy_labels,
    write_csv,
)


def table_of(**columns):
    return Table(Path("t.csv"), pd.DataFrame(columns))


def apply(recipe, table):
    return recipe.apply(table, pd.Index([f"b{i + 1}" for i in range(len(table))]))


def test_the_default_is_every_numeric_column_without_a_role():
    table = table_of(
        key=[5, 9, 7],
        n=[1, 2, 3],
        pc1=[0.5, 1, 2],
        pc2=["1", "oops", "3"],
        model=["a", "b", "c"],
        when=pd.date_range("2020", periods=3),
        gap=[np.nan] * 3,
    )
    assert choose_features(table, [], [], {"key": "id"}) == (
        ["pc1", "pc2"],
        {"key": "id", "n": "saved index", "model": "text", "when": "text", "gap": "empty"},
    )
    assert choose_features(table, ["PC*", "n"], ["pc1"], {})[0] == ["pc2", "n"]
    with pytest.raises(ValueError, match="did you mean 'model'"):
        choose_features(table, ["modle"], [], {})
    with pytest.raises(ValueError, match="'key' is the id column"):
        choose_features(table, ["key"], [], {"key": "id"})


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        ("", "is missing"),
        ("null", "is missing"),
        ("<0.5", "is '<0.5', not a number"),
        ("1e999", "is infinite"),
        ("0", "is 0, which has no log"),
        ("1e17", "is 1e+17, outside -inf to 1000"),
    ],
)
def test_a_bad_value_stops_or_is_dropped_or_filled_as_the_user_says(cell, fault):
    table = table_of(u=["1", cell, "100", "1000"], v=[4.0, 3, 2, 1])

    def run(bad_values):
        return apply(FeatureRecipe(["u", "v"], ["u"], {"u": (-np.inf, 1000)}, bad_values), table)

    with pytest.raises(ValueError, match="--bad-values") as stopped:
        run("stop")
    assert f"column 'u', row 2 (b2): the value {fault}" in str(stopped.value)
    for bad_values, second in [("drop", [np.nan, np.nan]), ("fill", [1, 3])]:  # on the line
        X, problems = run(bad_values)
        np.testing.assert_allclose(X, [[0, 4], second, [2, 2], [3, 1]], atol=0.01)
        assert list(problems) == ["", f"u {fault}", "", ""]


@pytest.mark.parametrize("share", [0.03, 0.35])  # with many gaps, hardly a row is complete
def test_gaps_are_filled_from_similar_rows(share):
    rng = np.random.default_rng(0)
    whole = rng.choice([-5, 5], size=(300, 1)) * rng.normal(size=8) + rng.normal(size=(300, 8)) / 9
    gaps = rng.random(whole.shape) < share
    gaps[0], gaps[1] = True, np.arange(8) > 0
    table = Table(Path("t.csv"), pd.DataFrame(np.where(gaps, np.nan, whole)))
    X, problems = apply(FeatureRecipe(table.columns, bad_values="fill", scale="none"), table)
    dropped = np.isnan(X).any(axis=1)
    assert dropped[:2].all()
    assert dropped.mean() < 0.06
    assert list(problems.str.endswith("too few features to go on")) == list(dropped)
    np.testing.assert_array_equal(X[~gaps & ~dropped[:, None]], whole[~gaps & ~dropped[:, None]])
    assert np.quantile(np.abs(X - whole)[gaps & ~dropped[:, None]], 0.95) < 0.3


def test_new_rows_get_the_tables_own_preprocessing():
    recipe = FeatureRecipe(["u", "v"], ["u"], scale="standard")
    apply(recipe, table_of(u=[1.0, 100], v=[10.0, 30]))
    np.testing.assert_allclose(recipe.steps.apply(np.array([[1000.0, 50]])), [[2, 3]])


def test_dropped_rows_play_no_part_in_the_scale():
    recipe = FeatureRecipe(["u", "v"], bad_values="drop", scale="standard")
    X, _ = apply(recipe, table_of(u=[1, 3, 1e6], v=[0, 2, np.nan]))
    np.testing.assert_allclose(X[:2], [[-1, -1], [1, 1]])


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_a_column_that_decides_every_distance_is_named(unit):
    X = np.random.default_rng(0).normal(size=(200, 5)) * [1, 1, 500, 1, 1] * unit
    table = Table(Path("t.csv"), pd.DataFrame(X, columns=list("abcde")))
    with pytest.raises(ValueError, match=r"so much that c \(.*--standardise.*--keep-scale"):
        apply(FeatureRecipe(table.columns), table)
    np.testing.assert_array_equal(apply(FeatureRecipe(table.columns, scale="none"), table)[0], X)


@pytest.mark.parametrize(
    ("X", "mixed_units"),
    [
        (load_digits().data, False),
        (PCA(20, random_state=0).fit_transform(load_digits().data), False),
        (load_iris().data, False),
        (load_wine().data, True),
        (load_breast_cancer().data, True),
    ],
)
def test_only_mixed_units_are_stopped(X, mixed_units):
    table = Table(Path("t.csv"), pd.DataFrame(X))
    if mixed_units:
        with pytest.raises(ValueError, match="units differ"):
            apply(FeatureRecipe(table.columns), table)
    else:
        np.testing.assert_array_equal(apply(FeatureRecipe(table.columns), table)[0], X)


def test_ids_must_be_present_and_distinct():
    with pytest.raises(ValueError, match="duplicate id 'a' in column 'name', rows 1, 3"):
        table_of(name=["a", "b", " a"]).ids("name")
    with pytest.raises(ValueError, match="empty in row 2"):
        table_of(name=["a", None]).ids("name")


def test_labels_get_one_spelling():
    cells = pd.Series(["ms", "MS", "T  cell", "t cell", "t cell", "3.0", "3", "-1", "NA", "tbd"])
    labels, notes = tidy_labels(cells, ["MS"], ["TBD"])
    assert list(labels) == ["MS", "MS", "t cell", "t cell", "t cell", "3", "3", "", "", ""]
    assert "'ms' as 'MS'" in notes[0]
    assert "'NA' as no label" in notes[0]
    assert list(tidy_labels(pd.Series(["a", "A", "NA"]), ["a", "A", "NA"])[0]) == ["a", "A", "NA"]


def test_labels_are_joined_by_id():
    labels = pd.DataFrame({"label": ["MS", "NSM", "LM"]}, index=["GRB3", "GRB1", "GRB9"])
    source, ids = table_of(u=[1]), pd.Index(["bn1", "bn2", "bn3"])
    with pytest.raises(ValueError, match=r"3 of the 3 .* GRB3, GRB1.* bn1, bn2.*--id-prefix"):
        join_labels(labels, source, ids, skip_unmatched=True)
    with pytest.raises(ValueError, match=r"1 of the 3 .* bn9.*--skip-unmatched"):
        join_labels(labels, source, ids, prefix=("GRB", "bn"))
    joined, notes = join_labels(labels, source, ids, prefix=("GRB", "bn"), skip_unmatched=True)
    assert list(joined["label"]) == ["NSM", "", "MS"]
    assert "bn9" in notes[1]


def test_formulas_stay_text_and_ordinary_ids_stay_joinable(tmp_path):
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\tx"]
    ordinary = ["007", "-5", "-1.5e-3", "+30", "AAAC-1", "a,b", "</script><b>x</b>", r"$\bad$"]
    write_csv(pd.DataFrame({"=id": formulas + ordinary, "x": -1.5}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=id", "x"]
    assert rows == [[cell, "-1.5"] for cell in ["'" + cell for cell in formulas] + ordinary]


def test_a_carriage_return_stays_within_its_cell(tmp_path):
    cells = ["a\r=1+1", "b\r", "c\r\nd", "é"]
    write_csv(pd.DataFrame({"x": 1, "i\rd": cells}), tmp_path / "out.csv")
    expected = 'x,"i\rd"\n1,"a\r=1+1"\n1,"b\r"\n1,"c\r\nd"\n1,é\n'
    assert (tmp_path / "out.csv").read_bytes() == expected.encode()
