"""The file that holds a saved tracker: an uncompressed `.npz` of plain numeric arrays.

One array holds the format's version. The archive's checksums reveal damage, and `Snapshot` checks
what the arrays mean.
"""

import contextlib
import io
import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fmda.errors import FileError, FmdaError, InputError
from fmda.quoting import quoted
from fmda.snapshot import Arrays

FORMAT_VERSION = 1
_VERSION_NAME = "fmda_format_version"


def stamped(arrays: Arrays) -> Arrays:
    """Return copies of `arrays`, which no later frame can change, under the format's version."""
    copies = {name: np.array(array, order="C") for name, array in arrays.items()}
    return {_VERSION_NAME: np.array(FORMAT_VERSION, np.int64)} | copies


def check_version(arrays: Arrays) -> None:
    """Raise `InputError` unless `arrays` are in a format that this release reads."""
    version = arrays.get(_VERSION_NAME)
    if version is None or version.shape != () or version.dtype.kind not in "iu" or version < 1:
        raise InputError("it is not a saved tracker")
    if version > FORMAT_VERSION:
        raise InputError(
            f"a newer fmda saved it in format version {version}, "
            f"and this one reads up to version {FORMAT_VERSION}; upgrade fmda"
        )


def write_arrays(path: str | os.PathLike[str], arrays: Arrays) -> None:
    """Replace `path` in one step, so that it holds either all of `arrays` or what it held before."""
    with naming("save to", path):
        target = os.path.realpath(path)
        existed = os.path.exists(target)
        if os.fsdecode(path).endswith(os.sep) or (existed and not os.path.isfile(target)):
            raise OSError("it is not a regular file")
        if existed and not os.access(target, os.W_OK):
            raise OSError("it is read-only")
        partial = os.path.join(os.path.dirname(target), f".fmda-{secrets.token_hex(8)}.partial")
        try:
            with open(partial, "xb") as file:
                if existed:
                    shutil.copymode(target, partial)
                np.savez(file, **arrays)  # type: ignore[arg-type]
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
        finally:
            with contextlib.suppress(OSError):
                os.unlink(partial)


def read_arrays(path: str | os.PathLike[str]) -> Arrays:
    """Return the arrays of a saved tracker, which together take no more memory than the file's size."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError("it is not a regular file")
    with open(path, "rb") as file:
        try:
            return _read_archive(file)
        except (FmdaError, MemoryError):
            raise
        except Exception:  # Damaged zip and array headers raise a dozen types of error.
            raise InputError("it is truncated, damaged or not a saved tracker") from None


@contextlib.contextmanager
def naming(action: str, path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name into any refusal to `action` it."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise InputError(f"cannot {action} {quoted(path)}: it is not a file name")
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot {action} {os.fspath(path)!r}: {error}") from None
    except OSError as error:
        raise FileError(f"cannot {action} {os.fspath(path)!r}: {error.strerror or error}") from None


def _read_archive(file: BinaryIO) -> Arrays:
    with zipfile.ZipFile(file) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        if _VERSION_NAME not in members:
            raise InputError("it is not a saved tracker")
        if any(member.compress_type != zipfile.ZIP_STORED for member in members.values()):
            raise InputError("it is compressed, which a saved tracker never is")
        if sum(member.compress_size for member in members.values()) > os.fstat(file.fileno()).st_size:
            raise InputError("it claims more data than it holds")
        check_version({_VERSION_NAME: _as_array(_VERSION_NAME, archive.read(members[_VERSION_NAME]))})
        return {name: _as_array(name, archive.read(member)) for name, member in members.items()}


def _as_array(name: str, content: bytes) -> NDArray[Any]:
    # numpy.load would allocate whatever the header asks for before it looks at the data.
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "buifc":
        raise InputError(f"{name!r} is not an array of numbers")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise InputError(f"{name!r} claims the shape {shape}, which does not fit its data")
    array = np.ndarray(shape, dtype, content, stream.tell(), order="F" if by_columns else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)
