"""Checks on output paths, made before any work starts. They create and change nothing."""

import os
import stat
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fmda.errors import FileError

PathLike = str | os.PathLike[str]

# What a folder given as input is made of. Anything else in it, such as an earlier result, may be replaced.
_IMAGE_ENDINGS = ("png", "jpg", "jpeg", "bmp", "tif", "tiff", "webp", "gif", "pgm", "ppm")
_FOLDER_PARTS = (
    *(f"*.{ending}" for ending in _IMAGE_ENDINGS),
    *(
        "video.*",
        "seqinfo.ini",
        "groundtruth*",
        "img*/*",
        "color/*",
        "gt.txt",
        "gt/gt*",
        "det.txt",
        "det/det*",
    ),
)


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn a failure to write `path` into a `FileError`. A reader that closed its pipe is no failure."""
    try:
        yield
    except (FileError, BrokenPipeError):
        raise
    except OSError as error:
        raise FileError(f"cannot write {os.fspath(path)!r}: {error.strerror or error}") from None


def check_output(path: PathLike) -> None:
    """Raise `FileError` unless a file can be written at `path`."""
    name = os.fspath(path)
    with writing(name):
        if not name or "\0" in name:
            raise OSError("it is not a file name")
        if name.endswith(("/", os.sep)) or os.path.isdir(name):
            raise OSError("it is a folder")
        try:
            os.stat(name)
        except FileNotFoundError:
            folder = os.path.dirname(os.path.realpath(name))
            if not os.path.isdir(folder):
                raise OSError(f"the folder {folder!r} does not exist") from None
            allowed = os.access(folder, os.W_OK | os.X_OK)
        else:
            allowed = os.access(name, os.W_OK)
        if not allowed:
            raise OSError("permission denied")


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Raise `FileError` if an output cannot be written, or is an input or another output.

    Symbolic and hard links count as the file they lead to. An input may be a folder of frames or a
    sequence folder. None, for an option that was not given, is skipped.
    """
    claimed: dict[Hashable, str] = {}
    for output in (os.fspath(path) for path in outputs if path is not None):
        check_output(output)
        identity = _identity(output)
        if identity in claimed:
            raise FileError(f"the outputs {claimed[identity]!r} and {output!r} are the same file")
        if identity is not None:
            claimed[identity] = output
    for source in (os.fspath(path) for path in inputs if path is not None):
        for part in _files_of(source):
            if (overwriting := claimed.get(_identity(part))) is not None:
                raise FileError(f"the output {overwriting!r} would overwrite the input {part!r}")


def _files_of(source: str) -> Iterator[str]:
    if not os.path.isdir(source):
        yield source
        return
    for pattern in _FOLDER_PARTS:
        any_case = "".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in pattern)
        yield from map(str, Path(source).glob(any_case))


def _identity(path: str) -> Hashable:
    """Return a key that two names of one file share; None for a device or pipe, which holds no data."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    except ValueError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
