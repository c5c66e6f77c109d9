"""Write tracks as they come."""

import math
import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self, TextIO

from fmda.errors import InputError
from fmda.io.annotations.cvat import CvatDocument
from fmda.io.annotations.mot import mot_text
from fmda.io.annotations.named import CSV_HEADER, csv_text, jsonl_text
from fmda.io.outputs import PathLike, check_output, writing
from fmda.tracks import Track
from fmda.trajectories import Row

_ENDINGS = {".csv": "csv", ".txt": "mot", ".xml": "cvat", ".jsonl": "jsonl"}
_LINE_FORMATS = {"csv": csv_text, "mot": mot_text, "jsonl": jsonl_text}


def open_writer(target: PathLike | TextIO, format: str | None = None) -> "Writer":
    """Return a writer, to be used in a `with` block, for a path or an open text stream.

    `format` is "csv", "mot", "cvat" or "jsonl". By default a path's ending picks it; a stream, or a
    path with no ending, gets CSV. The path is checked now but not touched until the first `write`, so a
    block that fails before then leaves an earlier file as it was. After that, however the block ends,
    the file is valid and holds every frame written.
    """
    ending = ""
    if isinstance(target, str | os.PathLike):
        check_output(target)
        ending = Path(target).suffix.lower()
        if format is None and ending not in ("", *_ENDINGS):
            raise InputError(f"cannot write tracks to {os.fspath(target)!r}: end it in {', '.join(_ENDINGS)}")
    elif not hasattr(target, "write"):
        raise InputError(f"tracks are written to a path or a text stream; got {target!r:.80}")
    name = _ENDINGS.get(ending, "csv") if format is None else str(format).lower()
    if name not in _ENDINGS.values():
        raise InputError(f"tracks are written as {', '.join(_ENDINGS.values())}; got {format!r}")
    return _CvatWriter(target, name) if name == "cvat" else Writer(target, name)


class Writer:
    """Writes a format that has one line a row. Make one with `open_writer`."""

    def __init__(self, target: PathLike | TextIO, format: str) -> None:
        self._target = target
        self._name = target if isinstance(target, str | os.PathLike) else str(getattr(target, "name", target))
        self._format = format
        self._stream: TextIO | None = None
        self._cleanup = ExitStack()
        self._last_frame = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with writing(self._name), self._cleanup:
            if error_type is None or self._stream is not None:
                self._finish(self._opened())

    def write(self, frame_index: int, time: float | None, tracks: Iterable[Track]) -> None:
        """Write one frame's targets. Frames come in rising order; `time` is in seconds."""
        if frame_index <= self._last_frame:
            raise InputError(f"frames are written in rising order from 0; got {frame_index} out of turn")
        seconds = math.nan if time is None or not math.isfinite(time) else time
        self.write_rows((frame_index, seconds, t.id, *t.box, t.score, t.state, t.label) for t in tracks)
        self._last_frame = frame_index

    def write_rows(self, rows: Iterable[Row]) -> None:
        """Write rows that are in order of frame."""
        with writing(self._name):
            self._put(self._opened(), rows)

    def _opened(self) -> TextIO:
        if self._stream is None:
            stream = self._target
            if isinstance(stream, str | os.PathLike):
                stream = open(stream, "w", encoding="utf-8", newline="")  # noqa: SIM115 - closed on exit
                self._cleanup.push(stream)
            stream.write(CSV_HEADER if self._format == "csv" else "")
            self._stream = stream
        return self._stream

    def _put(self, stream: TextIO, rows: Iterable[Row]) -> None:
        # One call, so that Ctrl-C cannot land in the middle of a frame.
        stream.write(_LINE_FORMATS[self._format](rows))
        stream.flush()

    def _finish(self, stream: TextIO) -> None:
        stream.flush()


class _CvatWriter(Writer):
    """The document can only be put together at the end; until then its boxes wait on disk."""

    def __init__(self, target: PathLike | TextIO, format: str) -> None:
        super().__init__(target, format)
        with writing(self._name):
            self._document = CvatDocument()
        self._cleanup.callback(self._document.close)

    def _put(self, stream: TextIO, rows: Iterable[Row]) -> None:
        if batch := list(rows):
            self._document.add(batch)
            self._last_frame = batch[-1][0]

    def _finish(self, stream: TextIO) -> None:
        try:
            stream.writelines(self._document.parts(self._last_frame))
        except KeyboardInterrupt:
            # Stopping here would lose the whole run, so the file is written again first.
            if stream is not self._target and stream.seekable():
                stream.seek(0)
                stream.writelines(self._document.parts(self._last_frame))
            raise
        stream.flush()
