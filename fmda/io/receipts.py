"""Tell a finished output from a partial or outdated one.

A finished output has a hidden receipt beside it, which records what it was made from and a digest of its
bytes. An output that merely exists may be the remains of an interrupted run.
"""

import contextlib
import glob
import hashlib
import itertools
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fmda.errors import FileError
from fmda.io.outputs import PathLike, writing

_TOKEN_DIGITS = 8


class Receipt:
    """The record of `output`, made from the files `inputs` in the way that the text `recipe` describes."""

    def __init__(self, output: PathLike, recipe: str, inputs: Iterable[PathLike]) -> None:
        self._output = Path(os.path.realpath(output))
        if self._output.exists() and not self._output.is_file():
            raise FileError(f"cannot write {os.fspath(output)!r}: it is not an ordinary file")
        self._path = self._output.with_name(f".{self._output.name}.done")
        self._recipe = hashlib.sha256(recipe.encode(errors="replace")).hexdigest()
        # Inputs that have since been archived do not undo a result.
        self._inputs = {os.fspath(path): _stamp(Path(path)) for path in inputs if os.path.exists(path)}

    def is_finished(self) -> bool:
        """Return whether the output is whole, and was made in this way from these inputs as they are now."""
        saved = self._saved()
        return saved.get("recipe") == self._recipe and self._inputs.items() <= saved["inputs"].items()

    @contextlib.contextmanager
    def draft(self) -> Iterator[Path]:
        """Give a path to write to. It becomes the output on success, and OUTPUT.partial on failure."""
        output = self._output
        draft = output.with_name(f".{secrets.token_hex(_TOKEN_DIGITS // 2)}.{output.name}")
        partial = output.with_name(f"{output.name}.partial")
        try:
            yield draft
        except BaseException as error:
            if draft.exists():
                draft.replace(partial)
                error.add_note(f"the frames done are in {partial}")
            raise
        with writing(output):
            record = {"recipe": self._recipe, "inputs": self._inputs, "output": _digest(draft)}
            if output.exists() and not self._saved() and _digest(output) != record["output"]:
                # No receipt vouches for it, so it may hold someone's corrections.
                backups = (output.with_name(f"{output.name}.{n}.bak") for n in itertools.count(1))
                output.rename(next(backup for backup in backups if not backup.exists()))
            draft.replace(output)
            self._path.write_text(json.dumps(record), encoding="utf-8")
            # Killed workers leave their drafts behind.
            drafts = output.parent.glob(f".{'[0-9a-f]' * _TOKEN_DIGITS}.{glob.escape(output.name)}")
            for remains in (partial, *drafts):
                remains.unlink(missing_ok=True)

    def _saved(self) -> dict[str, Any]:
        """Return the stored record if it describes the output's present bytes; otherwise nothing."""
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(self._path.read_bytes())
            if saved["output"] == _digest(self._output) and isinstance(saved["inputs"], dict):
                return saved
        return {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} bytes, modified {status.st_mtime_ns}"
