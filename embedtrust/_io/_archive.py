"""The container of a saved model: a zip file of one JSON text and the .npy arrays that it names."""

import hashlib
import io
import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from embedtrust._fields import Tree
from embedtrust._io._atomic import atomic_file

FORMAT_VERSION = 1
MAX_BYTES = 4 * 2**30
_MAX_TEXT_BYTES = 64 * 2**20
_HEADER_BYTES = 2**20  # more than the zip's own headers take
_MAX_EXPANSION = 100  # we do not compress, and a tool that does gains far less than this

_FORMAT = "embedtrust model"
_INDEX = "embedtrust-model.json"
_NAME_OFFSET = 30  # of the first member's name in a zip file
_DTYPES = {"f": "<f8", "i": "<i8", "b": "|b1"}


def check_destination(path: str | os.PathLike[str]) -> None:
    """Raise unless a model can be written at `path`, in the place of nothing but another model."""
    path = Path(path)
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _is_model(path))):
        raise FileExistsError(
            f"{path} exists and is not a saved model, so it is not replaced. Choose another name."
        )
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {folder} does not exist.")
    if not all(os.access(place, os.W_OK) for place in (folder, path) if place.exists()):
        raise PermissionError(f"Cannot write {path}: it or its folder is read-only.")


def write_archive(path: str | os.PathLike[str], tree: Tree) -> None:
    """Write `tree`, whole or not at all. Equal arrays are stored once."""
    check_destination(path)
    members: dict[str, tuple[str, bytes]] = {}

    def encode(value: Any, place: str) -> Any:
        if isinstance(value, dict):
            return {name: encode(item, f"{place}/{name}") for name, item in value.items()}
        if isinstance(value, list):
            return [encode(item, f"{place}/{i}") for i, item in enumerate(value)]
        if not isinstance(value, np.ndarray):
            return str(value) if isinstance(value, float) and not math.isfinite(value) else value
        stream = io.BytesIO()
        np.save(stream, np.ascontiguousarray(value, _DTYPES[value.dtype.kind]), allow_pickle=False)
        checksum = hashlib.sha256(content := stream.getvalue()).hexdigest()
        name = members.setdefault(checksum, (f"{place[1:]}.npy", content))[0]
        return {"array": name, "sha256": checksum}

    index = {"format": _FORMAT, "format_version": FORMAT_VERSION, **encode(tree, "")}
    contents = {_INDEX: json.dumps(index, indent=1).encode(), **dict(members.values())}
    _check_size(path, sum(map(len, contents.values())), MAX_BYTES - _HEADER_BYTES)
    with atomic_file(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def read_archive(path: str | os.PathLike[str]) -> Tree:
    """Return the tree in a file. Sizes are checked before anything is unpacked."""
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    _check_size(path, size := path.stat().st_size, MAX_BYTES)
    with path.open("rb") as file:
        if not _is_model(path):
            raise ValueError(
                f"{path} is not a saved model; expected a file from --save-model or save_model."
            )
        with reporting_damage(path):
            archive = zipfile.ZipFile(file)
            text_size = archive.getinfo(_INDEX).file_size
        unpacked = sum(member.file_size for member in archive.infolist())
        _check_size(path, unpacked, min(MAX_BYTES, _MAX_EXPANSION * size))
        _check_size(path, text_size, _MAX_TEXT_BYTES)
        with reporting_damage(path):
            index = json.loads(_read(archive, _INDEX))
            version = index["format_version"]
            if index["format"] != _FORMAT or type(version) is not int or version < 1:
                raise ValueError("its format is not named")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {version}, from a newer embedtrust; this one reads "
                f"up to version {FORMAT_VERSION}. Upgrade embedtrust to use it."
            )
        with reporting_damage(path):
            return _with_arrays(index, archive, {})


@contextmanager
def reporting_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever a faulty file makes its readers raise into one message."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib, json and NumPy each have their own.
        cause = str(error).strip('".')
        raise ValueError(f"{path} is damaged: {cause}. Copy or save the model again.") from error


def _is_model(path: Path) -> bool:
    """Say whether the file is ours, even if it was cut short, or zipped again in another order."""
    with path.open("rb") as file:
        if file.read(_NAME_OFFSET + len(_INDEX))[_NAME_OFFSET:] == _INDEX.encode():
            return True
    try:
        with zipfile.ZipFile(path) as archive:
            return _INDEX in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def _check_size(path: str | os.PathLike[str], size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(
            f"{path} is too large for a saved model: {size:,} bytes where the limit is {limit:,}."
        )


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unpack no more than the member says that it holds. zipfile checks its CRC."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed in an unknown way")
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


def _with_arrays(value: Any, archive: zipfile.ZipFile, seen: dict[str, np.ndarray]) -> Any:
    match value:
        case {"array": str(name), "sha256": str(checksum)}:
            if name not in seen:
                content = _read(archive, name)
                if hashlib.sha256(content).hexdigest() != checksum:
                    raise ValueError(f"{name} does not match its checksum")
                seen[name] = _as_array(content, name)
            return seen[name]
        case dict():
            return {name: _with_arrays(item, archive, seen) for name, item in value.items()}
        case list():
            return [_with_arrays(item, archive, seen) for item in value]
    return value


def _as_array(content: bytes, name: str) -> np.ndarray:
    """Not ``np.load``, which would reserve as much memory as the header asks for."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if by_column or dtype.str not in _DTYPES.values():
        raise ValueError(f"{name} does not hold plain numbers, row by row")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape).copy()
