import numpy as np

from embedtrust.cli import main
from embedtrust.datasets import make_grb_like
from embedtrust.plot import ClassProbabilityDisplay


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


def test_a_new_row_with_no_class_is_not_coloured_by_the_priors(tmp_path, monkeypatch):
    bursts, drawn, plot = make_grb_like(120), [], ClassProbabilityDisplay.plot
    bursts.data.assign(known=bursts.target).to_csv(tmp_path / "old.csv", index=False)
    bursts.data[:2].add([0.01, 50], axis=0).to_csv(tmp_path / "new.csv", index=False)

    def noting(display, *arguments, **options):
        drawn.append(np.asarray(display.new_probabilities))
        return plot(display, *arguments, **options)

    monkeypatch.setattr(ClassProbabilityDisplay, "plot", noting)
    monkeypatch.chdir(tmp_path)
    command = "classify old.csv --label known --new new.csv --reducer pca --jobs 1 --out out"
    assert main(command.split()) == 0
    assert np.isnan(drawn[0]).tolist() == [[False] * 4, [True] * 4]
