import numpy as np

from embedtrust.cli import main
from embedtrust.datasets import make_grb_like


def test_figures_name_the_known_rows_and_colour_by_columns_of_the_kept_rows(tmp_path):
    bursts = make_grb_like(120)
    table = bursts.data.assign(name=bursts.ids, known=bursts.target, site=["north", "NA"] * 60)
    dropped = bursts.target.isna().to_numpy() & (np.arange(120) % 2 == 0)
    table.loc[np.flatnonzero(dropped)[0], "z2"] = np.nan
    table.to_csv(tmp_path / "bursts.csv", index=False)
    options = "--id name --label known --reducer pca --bad-values drop --format svg --jobs 1"
    command = [
        "run",
        str(tmp_path / "bursts.csv"),
        *options.split(),
        "--out",
        str(tmp_path / "out"),
    ]
    assert main([*command, "--color-by", "z1,site"]) == 0
    reliability, classes, drawn = (
        (tmp_path / "out" / f"{figure}.svg").read_text(encoding="utf-8")
        for figure in ("reliability", "classes", "columns")
    )
    assert all(
        name in reliability and name in classes for name in bursts.ids[bursts.target.notna()]
    )
    assert "north (59)" in drawn
    assert "no value (60)" in drawn
