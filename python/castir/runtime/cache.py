"""Keeps compiled code on disk. Whatever goes wrong here is a miss, never an error."""

import contextlib
import functools
import hashlib
import os
import sys
import threading

import numpy as np

from castir import _native, errors
from castir._native import engine

MAX_BYTES = 512 << 20
_TRIMS_PER_FILL = 64  # How often the folder is measured while MAX_BYTES are written to it.
_SUFFIX = ".castir"
_DIGEST_BYTES = 32


@functools.cache
def _installation() -> bytes:
    """Describe all that shapes the code besides its source: castir's files, versions, the CPU."""
    paths = [str(_native.__file__)]
    for folder, subfolders, names in os.walk(os.path.dirname(errors.__file__)):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        paths += (f"{folder}/{name}" for name in sorted(names) if name.endswith(".py"))
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)]
    versions = (sys.version, np.__version__, engine.describe_host())
    return hashlib.sha256(repr((paths, stamps, versions)).encode()).digest()


def key(settings: object, source: bytes = b"") -> str:
    """Return the name of the entry for `source` and the repr of `settings`."""
    digest = hashlib.sha256(_installation() + ascii(settings).encode() + b"\0")
    digest.update(source)
    return digest.hexdigest()


def _folder() -> str | None:
    """Return the cache's folder, unless it is off or others could put code in it."""
    if os.environ.get("CASTIR_NO_CACHE", "") not in ("", "0"):
        return None
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("CASTIR_CACHE_DIR") or os.path.join(shared, "castir")
    if folder.startswith("~"):  # There is no home.
        return None
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        return folder if _is_private(os.stat(folder)) else None
    except OSError:
        return None


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _seal(name: str, content: bytes) -> bytes:
    digest = hashlib.sha256(name.encode())
    digest.update(content)
    return digest.digest()


def read(name: str) -> bytes | None:
    """Return the content of an entry, if it is there and whole."""
    if (folder := _folder()) is None:
        return None
    path = os.path.join(folder, name + _SUFFIX)
    try:
        with open(path, "rb") as file:
            seal, content = file.read(_DIGEST_BYTES), file.read()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return content if seal == _seal(name, content) else None


def write(name: str, content: bytes) -> None:
    """Store an entry, if that is possible. Readers see all of it or none."""
    if len(content) > MAX_BYTES // 4 or (folder := _folder()) is None:
        return
    path = os.path.join(folder, name + _SUFFIX)
    draft = f"{path}.{os.getpid()}.{threading.get_ident()}{_SUFFIX}"
    try:
        with open(draft, "wb", opener=functools.partial(os.open, mode=0o600)) as file:
            file.write(_seal(name, content))
            file.write(content)
        os.replace(draft, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.remove(draft)
        return
    # The name is as good as a random number, so this happens in proportion to the bytes written.
    if int(name, 16) % (MAX_BYTES // _TRIMS_PER_FILL) < len(content):
        with contextlib.suppress(OSError):
            _trim(folder)


def _trim(folder: str) -> None:
    """Remove the entries that were used longest ago."""
    with os.scandir(folder) as found:
        entries = [(e.stat(), e.path) for e in found if e.name.endswith(_SUFFIX)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        total += status.st_size
        if total > MAX_BYTES * 7 // 8:
            os.remove(path)
