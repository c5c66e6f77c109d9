"""Open the files that people hand us, within limits, and point at their lines in errors."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager

from fmda.errors import FileError, InputError
from fmda.io.outputs import PathLike

MAX_BYTES = 1 << 30
MAX_LINE = 1 << 20


class TextFile:
    """An open file, to be read once, as `lines` or as `blocks`. It may be a pipe."""

    def __init__(self, name: str, stream: io.BufferedReader) -> None:
        self.name = name
        self._stream = stream
        self._text = io.TextIOWrapper(stream, encoding="utf-8-sig")
        if os.fstat(stream.fileno()).st_size > MAX_BYTES:
            raise self._too_large()

    def error(self, line: int | None, problem: str) -> InputError:
        """Return the error for a problem on a line, counted from 1, or with the file as a whole."""
        return InputError(f"{self.name!r}{'' if line is None else f', line {line}'}: {problem}")

    def first_character(self) -> str:
        """Return the first character that is not blank, without reading past it; '' if there is none."""
        return self._stream.peek().decode("utf-8-sig", "ignore").lstrip()[:1]

    def lines(self) -> Iterator[str]:
        """Yield each line, with its line end."""
        size = number = 0
        try:
            while line := self._text.readline(MAX_LINE):
                number += 1
                size += len(line)
                if size > MAX_BYTES:
                    raise self._too_large()
                if len(line) == MAX_LINE:
                    raise self.error(number, f"the line is longer than the limit of {MAX_LINE:,} characters")
                yield line
        except UnicodeDecodeError as error:
            number += 1 + error.object.count(b"\n", 0, error.start)
            raise self.error(number, "this is not UTF-8 text; save it as UTF-8") from None

    def blocks(self) -> Iterator[bytes]:
        """Yield the bytes, a block at a time."""
        size = 0
        while block := self._stream.read(MAX_LINE):
            size += len(block)
            if size > MAX_BYTES:
                raise self._too_large()
            yield block

    def _too_large(self) -> InputError:
        return self.error(None, "the file is larger than the limit of 1 GiB")


@contextmanager
def open_text(path: PathLike) -> Iterator[TextFile]:
    """Open `path` for reading, or raise `FileError`."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"expected the path of a file; got {path!r:.80}")
    try:
        with open(path, "rb") as stream:
            yield TextFile(os.fspath(path), stream)
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"cannot read {os.fspath(path)!r}: {error.strerror or error}") from None
