"""The file: whole or absent, and never believed when it is faulty."""

import io
import json
import os
import pickle
import re
import zipfile
from copy import deepcopy
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from toy_reducers import Projection

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation, load_model, save_model
from embedtrust._fields import Fields
from embedtrust._io import _archive, read_archive
from embedtrust.datasets import make_grb_like
from embedtrust.saved import Predictor

BURSTS = make_grb_like(80)
X = BURSTS.data.iloc[:, :5]
VERSION_1 = Path(__file__).parent / "data" / "version1"
INDEX = "embedtrust-model.json"


@pytest.fixture(scope="module")
def fitted():
    audit = EmbeddingReliability(Projection(), n_permutations=1, random_state=0).fit(X)
    return audit, make_pipeline(PCA(4), PriorWeightedLabelPropagation()).fit(X, BURSTS.target)


@pytest.fixture
def path(fitted, tmp_path):
    save_model(tmp_path / "model", *fitted)
    return tmp_path / "model"


def rewrite(path, changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in reversed(members.items()):
            archive.writestr(name, content)


def index_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(INDEX), parse_constant=pytest.fail)


def leaves(tree, place=()):
    for name, value in tree.items():
        if name != "record" and isinstance(value, dict):
            yield from leaves(value, (*place, name))
        elif name != "record":
            yield (*place, name), value


def test_the_file_is_json_and_plain_arrays(path):
    assert index_of(path)["format_version"] == 1
    with np.load(path, allow_pickle=False) as members:
        kinds = {members[name].dtype.str for name in members if name != INDEX}
        np.testing.assert_array_equal(members["map/features"], X)
    assert kinds == {"<f8", "<i8", "|b1"}
    assert load_model(path).record["settings"]["map"]["n_permutations"] == 1


def test_the_manual_specifies_every_field(path):
    page = (Path(__file__).parents[1] / "docs" / "model-format.md").read_text("utf-8")
    files = [path, *VERSION_1.glob("*.embedtrust")]
    names = {n for file in files for place, _ in leaves(read_archive(file)) for n in place}
    assert names - set(re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", page)))) == set()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_model_that_is_replaced_keeps_its_permissions(path, fitted, mode):
    path.chmod(mode)
    save_model(path, *fitted)
    assert path.stat().st_mode & 0o777 == mode


def test_a_file_zipped_again_still_loads(path):
    expected = load_model(path).predict(X + 0.1)
    rewrite(path, {})
    assert load_model(path).predict(X + 0.1).equals(expected)


def test_any_damage_is_reported_or_harmless(path):
    content, expected = path.read_bytes(), load_model(path).predict(X[:3] + 0.1)
    for place in np.random.default_rng(0).integers(len(content), size=40):
        path.write_bytes(content[:place])
        with pytest.raises(ValueError, match=r"is damaged|is not a saved model"):
            load_model(path)
        path.write_bytes(content[:place] + bytes([content[place] ^ 16]) + content[place + 1 :])
        try:
            model = load_model(path)
        except ValueError as error:
            message = str(error)
        else:  # such as a member's date
            assert model.predict(X[:3] + 0.1).equals(expected)
            continue
        assert re.search("is damaged|too large", message)


def test_every_field_is_checked(path):
    tree = read_archive(path)
    for (*parents, name), value in leaves(tree):
        if name.startswith("format") or value is None:
            continue
        wrong = [KeyError, {}]
        if isinstance(value, np.ndarray):
            wrong += [value[None], value[:0]]
            wrong += [value + 10**10, value - 10**10] if value.dtype.kind == "i" else []
        elif type(value) in (int, float):
            wrong += [-1, float("nan"), "1"]
        for change in wrong:
            part = changed = deepcopy(tree)
            for parent in parents:
                part = part[parent]
            part[name] = change
            if change is KeyError:
                del part[name]
            with pytest.raises(ValueError, match="should"):
                Predictor.restore(Fields(changed))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def as_npy(values):
    np.save(stream := io.BytesIO(), values)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_npy(np.array([Trap()])), "does not hold plain numbers"),
        (as_npy(np.zeros(80)).replace(b"(80,), }" + b" " * 9, b"(80000000000,), }"), "reshape"),
        (as_npy(np.zeros(79)), "map.scores should be an array of 80"),
    ],
    ids=["pickle", "false header", "short"],
)
def test_an_array_is_checked_even_if_its_checksum_fits(path, content, message):
    index = index_of(path)
    rewrite(path, {"map/scores.npy": content})
    with pytest.raises(ValueError, match="does not match its checksum"):
        load_model(path)
    index["map"]["scores"]["sha256"] = sha256(content).hexdigest()
    rewrite(path, {INDEX: json.dumps(index)})
    with pytest.raises(ValueError, match=f"is damaged.*{message}"):
        load_model(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    rewrite(path, {INDEX: json.dumps({"format": "embedtrust model", "format_version": 2})})
    with pytest.raises(ValueError, match=r"format version 2.*Upgrade"):
        load_model(path)


def test_size_is_checked_before_anything_is_unpacked(path, fitted, monkeypatch):
    rewrite(path, {"map/scores.npy": bytes(40_000_000)})
    monkeypatch.setattr(zipfile.ZipFile, "open", pytest.fail)
    with pytest.raises(ValueError, match="too large"):
        load_model(path)
    monkeypatch.setattr(_archive, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="too large"):
        save_model(path, *fitted)


@pytest.mark.parametrize("content", [b"name,t90\n", pickle.dumps(Trap()), as_npy([1])], ids=repr)
def test_another_file_is_neither_loaded_nor_replaced(path, fitted, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="is not a saved model"):
        load_model(path)
    with pytest.raises(FileExistsError, match="is not a saved model"):
        save_model(path, *fitted)
    assert path.read_bytes() == content


def test_a_failed_save_leaves_the_earlier_model(path, fitted, monkeypatch):
    def fill_the_disk(*_):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(zipfile.ZipFile, "writestr", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save_model(path, fitted[0])
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]
