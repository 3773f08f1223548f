"""Results as files: a versioned .npz with no pickle in it. docs/saving.md defines the format."""

from __future__ import annotations

import json
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from riata._results.records import RECORDS, Encoder, UnknownError, decode, record_name

FORMAT_VERSION = 1
# Feature names are compared as tuples, where a NaN equals only the very same object.
CONSTANTS = {"NaN": np.nan, "Infinity": np.inf, "-Infinity": -np.inf}

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


class Saveable:
    """A dataclass that inherits this is saved and loaded field by field."""

    def __init_subclass__(cls) -> None:
        RECORDS[record_name(cls)] = cls

    def save(self, file: File) -> None:
        """Write a file that `riata.load` reads.

        Args:
            file: A path, to which no suffix is added, or a binary file. A path is replaced in one
                step, so a save that fails leaves the old file whole.
        """
        encoder = Encoder()
        encoder.encode(self)
        members = {
            "format_version": np.array(FORMAT_VERSION),
            "table": np.frombuffer(json.dumps(encoder.table).encode(), np.uint8),
            **encoder.arrays,
        }
        with nullcontext(file) if _is_open(file, "write") else _replacing(file) as stream:
            _write(stream, members)


def load(file: File) -> Any:
    """Read the `Fit`, `Path` or `CrossValidation` that `save` wrote. Nothing in the file is run.

    Args:
        file: A path or a binary file.

    Raises:
        ValueError: If the file is damaged, is not riata's, or needs a newer riata.
    """
    source: Any = file
    is_open = _is_open(file, "read")
    name = "the file" if is_open else repr(os.fspath(source))
    with nullcontext(source) if is_open else open(source, "rb") as stream:
        try:
            return _read(stream)
        except UnknownError as error:
            raise ValueError(
                f"{name} has {error}, which this version of riata does not know. "
                "It was probably saved by a newer version: upgrade riata"
            ) from None
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib, NumPy and json each fail in several ways
            raise ValueError(f"{name} is damaged, or was not saved by riata: {error}") from error


def _is_open(file: File, method: str) -> bool:
    if isinstance(file, str | os.PathLike):
        return False
    if not hasattr(file, method) or hasattr(file, "encoding"):
        raise TypeError(f"file must be a path or a binary file, not {type(file).__name__}")
    return True


def _write(stream: Any, members: dict[str, NDArray[Any]]) -> None:
    """As `np.savez`, with only the table compressed: numbers would take long and gain little."""
    with zipfile.ZipFile(stream, "w") as archive:
        for name, array in members.items():
            entry = zipfile.ZipInfo(f"{name}.npy")  # with no date, so equal results are equal files
            if name == "table":
                entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def _read(stream: IO[bytes]) -> Saveable:
    with np.lib.npyio.NpzFile(stream, allow_pickle=False) as members:
        # NumPy trusts an array's header before it reaches the checksum, so check those first.
        if members.zip and (member := members.zip.testzip()):
            raise ValueError(f"{member} fails its checksum")
        version = members["format_version"].item()
        if version > FORMAT_VERSION:
            raise UnknownError(f"format version {version}")
        if version < 1:
            raise ValueError(f"there is no format version {version}")
        table = json.loads(members["table"].tobytes(), parse_constant=CONSTANTS.get)
        result = decode(table, members)
    if not isinstance(result, Saveable):
        raise ValueError("it holds no result")
    return result


@contextmanager
def _replacing(file: Any) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `file` once it is whole and on the disk."""
    if os.path.exists(file) and not os.path.isfile(file):  # a pipe or device is not to be replaced
        with open(file, "wb") as stream:
            yield stream
        return
    target = Path(file).resolve()  # so that a link stays a link
    draft = target.with_name(f".riata-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename is None:
            raise
        name = os.fspath(file)  # not the draft's
        raise OSError(error.errno, error.strerror, name) from None
    finally:
        draft.unlink(missing_ok=True)
