"""What the usual writers make of a random table reads back as that table, or stops."""

import csv
import warnings

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table as AstropyTable

from embedtrust._io.tables import choose_features, read_table


def random_table(seed, *, gaps):
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 40)
    draws = [
        lambda: rng.normal(size=n).round(rng.integers(1, 6)),
        lambda: rng.lognormal(2, 2, n).round(2),
        lambda: rng.integers(1, 900, n) / 2.0**20,
        lambda: rng.poisson(rng.choice([3, 300]), n),
    ]
    names = rng.permutation(["t90", "flux", "PC_1", "alpha", "z", "E"])[: rng.integers(2, 7)]
    frame = pd.DataFrame({str(name): draws[rng.integers(4)]() for name in names})
    if gaps:
        frame = frame.mask((rng.random(frame.shape) < 0.15) & (frame.index < n - 2)[:, None])
    words = ["short", "long", *(["T cell", "a,b", "type 1", None] if gaps else [])]
    frame.insert(rng.integers(len(names) + 1), "sort", rng.choice(words, n))
    frame.insert(0, "name", [f"GRB{i:03}A" for i in rng.permutation(n)])
    return frame


def like_r(separator, *, quote=True, row_names="number", decimal="."):
    def write(frame, path):
        def spell(cell):
            if isinstance(cell, str):
                return f'"{cell}"' if quote else cell
            return "NA" if pd.isna(cell) else f"{cell:.15g}".replace(".", decimal)

        numbers = [[str(i + 1)] * bool(row_names) for i in range(len(frame))]
        rows = [[*start, *row] for start, row in zip(numbers, frame.to_numpy(), strict=True)]
        header = [""] * (row_names == "named") + list(frame)
        path.write_text("".join(separator.join(map(spell, row)) + "\n" for row in [header, *rows]))

    return write


def like_numpy(**options):
    def write(frame, path):
        numbers = frame.drop(columns=["name", "sort"])
        np.savetxt(path, numbers, header=options.get("delimiter", " ").join(numbers), **options)

    return write


def like_astropy(name):
    def write(frame, path):
        table = AstropyTable.from_pandas(frame.fillna({"sort": ""}))
        with warnings.catch_warnings(action="ignore"):
            table.write(path, format=name, overwrite=True)

    return write


def like_pandas(**options):
    return lambda frame, path: frame.to_csv(path, **options)


WRITERS = {
    "pandas.csv": like_pandas(),
    "pandas.tsv": like_pandas(sep="\t", index=False),
    "pandas quoted.csv": like_pandas(quoting=csv.QUOTE_NONNUMERIC),
    "pandas German.csv": like_pandas(sep=";", decimal=","),
    "pandas.xlsx": lambda frame, path: frame.to_excel(path),
    "pandas.parquet": lambda frame, path: frame.to_parquet(path),
    "numpy.txt": like_numpy(),
    "numpy.csv": like_numpy(delimiter=","),
    "numpy aligned.txt": like_numpy(fmt="%26.17g", footer="the end"),
    "numpy bare.tsv": like_numpy(delimiter="\t", comments=""),
    "write.table.txt": like_r(" "),
    "write.table.tsv": like_r("\t", quote=False),
    "write.csv": like_r(",", row_names="named"),
    "write.csv2.csv": like_r(";", row_names="named", decimal=","),
    "astropy.fits": like_astropy("fits"),
    "astropy.xml": like_astropy("votable"),
    **{
        f"astropy {name}.dat": like_astropy(f"ascii.{name}")
        for name in ("ecsv", "ipac", "mrt", "tdat", "basic", "commented_header", "rdb")
    },
    "astropy boxed.txt": like_astropy("ascii.fixed_width"),
}
# These cannot mark a gap, or a space within a cell.
LOSSY_WRITERS = {
    "pandas spaces.txt": like_pandas(sep=" "),
    "pandas printed.txt": lambda frame, path: frame.to_string(path, float_format="%.17g"),
    "write.table bare.txt": like_r(" ", quote=False),
    "write.table no names.txt": like_r(" ", quote=False, row_names=None),
    "astropy ruled.txt": like_astropy("ascii.fixed_width_two_line"),
}


def assert_same(table, frame):
    numbers = frame.drop(columns=["name", "sort"])
    assert choose_features(table, [], [], {})[0] == list(numbers)
    for name, column in numbers.items():
        np.testing.assert_allclose(table.numbers(name), column, rtol=1e-11)
    if table.has("name"):
        assert list(table.ids(table.guess_id_column())) == list(frame["name"])
        known = frame["sort"].notna()
        assert list(table.text("sort")[known]) == list(frame["sort"][known])


@pytest.mark.parametrize("writer", WRITERS | LOSSY_WRITERS)
def test_a_table_reads_back_with_no_option(tmp_path, writer):
    for seed in range(20):
        frame = random_table(seed, gaps=writer in WRITERS and seed % 2)
        (WRITERS | LOSSY_WRITERS)[writer](frame, tmp_path / writer)
        assert_same(read_table(tmp_path / writer), frame)


@pytest.mark.parametrize("writer", LOSSY_WRITERS)
def test_a_table_that_lost_its_shape_reads_back_or_stops(tmp_path, writer):
    for seed in range(60):
        frame = random_table(seed, gaps=True)
        LOSSY_WRITERS[writer](frame, tmp_path / writer)
        try:
            table = read_table(tmp_path / writer)
            choose_features(table, [], [], {})
        except ValueError:
            continue
        assert_same(table, frame)
