"""The promise of the format: these files give these answers, in every release.

Never make the files again, nor loosen the comparison. A change to what a file's fields mean needs
a new format version, and a reader that still answers version 1 as here.

The rows are simulated. `command` is from --save-model, with logs, a range, components and a given
map with islands. `paths` and `published` are from save_model, with the classifier's other rules.
"""

from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

from embedtrust import load_model

FOLDER = Path(__file__).parent / "data" / "version1"


@pytest.mark.parametrize("name", ["command", "paths", "published"])
def test_a_file_of_version_1_gives_its_answers(name):
    model, new = load_model(FOLDER / f"{name}.embedtrust"), pd.read_csv(FOLDER / "new.csv")
    results = pd.read_csv(StringIO(model.predict(new, errors="*_error").to_csv(index=False)))
    expected = pd.read_csv(FOLDER / f"{name}.csv")
    pd.testing.assert_frame_equal(results[expected.columns], expected, rtol=0, atol=1e-6)
