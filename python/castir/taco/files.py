"""Reads and writes tensor files, by their suffix."""

import codecs
import contextlib
import gzip
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import numpy as np

from castir.dtypes import DType
from castir.errors import DTypeError
from castir.taco import frostt, market
from castir.taco.formats import FormatLike, as_format, order_of
from castir.taco.precision import convert
from castir.taco.storage import Storage, pack

_BY_SUFFIX = {".mtx": market, ".tns": frostt}


def _kind(path: Path) -> tuple[ModuleType, bool]:
    name = path.name.lower()
    found = _BY_SUFFIX.get(name.removesuffix(".gz")[-4:])
    if found is None:
        raise ValueError(f"{path}: the name must end in .mtx or .tns, with or without .gz")
    return found, name.endswith(".gz")


def read(filename: str | os.PathLike[str], fmt: FormatLike, dtype: DType) -> Storage:
    """Read a file. An error names it."""
    path, order = Path(filename), order_of(fmt)
    kind, is_zipped = _kind(path)
    try:
        with path.open("rb") as file:
            # NumPy's memory has huge pages, which fill several times faster than those of bytes.
            content = (
                memoryview(gzip.decompress(file.read()))
                if is_zipped
                else np.fromfile(file, np.uint8).data
            )
        start = bytes(content[:4096])
        if b"\0" in start:
            raise ValueError("this is not ASCII or UTF-8 text")
        content = content[len(start) - len(start.removeprefix(codecs.BOM_UTF8)) :]
        shape, (columns, values) = kind.parse(content, order, dtype)
        return pack(shape, as_format(fmt, len(shape)), dtype, (columns, convert(values, dtype)))
    except (ValueError, OverflowError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise (DTypeError if isinstance(error, DTypeError) else ValueError)(
            f"{path}: {error}"
        ) from None
    except MemoryError as error:
        raise MemoryError(f"{path}: {error}") from None


def write(filename: str | os.PathLike[str], storage: Storage) -> None:
    """Write a file, which takes the place of an older one only once it is whole."""
    path = Path(filename)
    kind, is_zipped = _kind(path)
    with _replacing(path) as file:
        if is_zipped:
            with gzip.GzipFile(path.name, "wb", 6, file) as zipped:
                kind.write(zipped, storage)
        else:
            kind.write(file, storage)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            yield file
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
