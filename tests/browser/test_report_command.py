"""The page that the command line writes."""

import numpy as np
from playwright.sync_api import expect
from probes import downloaded, find

from embedtrust.cli import main
from embedtrust.datasets import make_grb_like


def test_the_commands_page_has_every_row_and_option(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bursts = make_grb_like(120)
    table = bursts.data.assign(name=bursts.ids, known=bursts.target)
    dropped = bursts.target.isna().idxmax()
    table.loc[dropped, "z2"] = np.nan
    table.to_csv("t.csv", index=False)
    make_grb_like(60, random_state=1).data[:2].assign(name=["=a", "b"]).to_csv("n.csv", index=False)
    command = (
        "run t.csv --id name --label known --new n.csv --bad-values drop --reducer pca --jobs 1 "
        "--reducer-param n_components=3 --axes 3,1 --color-by z1 --permutations 1 --format svg "
        "--priors MS=60,NSM=19,MGF=1,LM=20 --prior-range LM=5:50 --out out"
    )
    assert main(command.split()) == 0
    page = visit(tmp_path / "out" / "report.html")
    page.click("text=List all 122 rows")
    page.select_option("#order", "table order")
    assert downloaded(page) == (tmp_path / "out" / "results.csv").read_text("utf-8")
    expect(find(page, bursts.ids[dropped])).to_contain_text("Status: dropped. Problem: z2")
    expect(page.locator("#across")).to_have_value("3")
    expect(page.locator("#colour optgroup option")).to_have_text(["z1"])
    expect(page.locator("#classes")).to_contain_text("5.0% to 50.0%")
    expect(page.locator("#label-next tbody tr")).to_have_count(10)
