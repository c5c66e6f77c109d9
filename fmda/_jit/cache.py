"""A disk cache for kernels whose failures cost only compile time.

Numba's own refuses a read-only folder, runs damaged machine code, and notices no edit to a piece in
another file. Here each compiled signature is one checksummed file, named for all that it depends on.
"""

import contextlib
import functools
import glob
import hashlib
import os
import pickle
import re
import secrets
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import AppDirs

from fmda._jit.linking import load_piece, pieces_of

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):
    """Stands in for a dispatcher's cache. It raises `OSError` for a function that has no source file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._source = Path(function.__code__.co_filename).absolute()
        self._kernel = function.__qualname__
        self._module = f"{self._source.stem}.{sys.implementation.cache_tag}.kernel."
        # Hashed at import: by the first call, an upgrade may have replaced the file.
        self._edition = f"{self._module}{source_digest(self._source)}."

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._file_name(signature, context.codegen())
        for folder in self._folders():
            # Whatever is wrong with an entry, compiling puts it right.
            with contextlib.suppress(Exception):
                content = (folder / name).read_bytes()
                payload = content[_CHECKSUM_BYTES:]
                if content[:_CHECKSUM_BYTES] == _checksum(name, payload):
                    pieces, own = pickle.loads(payload)
                    libraries = [load_piece(context.codegen(), piece) for piece in pieces]
                    compiled = CompileResult._rebuild(context, *own)
                    compiled.library.loaded_pieces = libraries
                    return compiled
            if _is_writable(folder):
                break
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        folder = next(filter(_is_writable, self._folders()), None)
        pieces = pieces_of(compiled.library)
        # Such code holds addresses that mean nothing in another process.
        if folder is None or any(library.has_dynamic_globals for library in (compiled.library, *pieces)):
            return
        name = self._file_name(signature, compiled.codegen)
        payload = serialize.dumps(
            ([piece.serialize_using_object_code() for piece in pieces], compiled._reduce())
        )
        partial = folder / f"{name}.{secrets.token_hex(8)}"
        with contextlib.suppress(OSError):
            try:
                partial.write_bytes(_checksum(name, payload) + payload)
                partial.replace(folder / name)
            finally:
                partial.unlink(missing_ok=True)
            for entry in folder.glob(f"{glob.escape(self._module)}*"):
                if not entry.name.startswith(self._edition):
                    entry.unlink(missing_ok=True)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        variant = (signature, codegen.magic_tuple(), bool(numba.config.BOUNDSCHECK), numba.config.OPT)
        return f"{self._edition}{self._kernel}.{_short_hash(repr(variant))}.nbc"

    def _folders(self) -> Iterator[Path]:
        """Yield the places that Numba would use, in its order of preference."""
        package = self._source.parent
        installation = f"{package.name}_{_short_hash(ascii(package))}"
        if numba.config.CACHE_DIR:
            yield Path(numba.config.CACHE_DIR, installation)
        yield package / "__pycache__"
        personal = Path(AppDirs("numba", appauthor=False).user_cache_dir)
        # For a user with no home it stays "~/...", which would land in the working directory.
        if personal.is_absolute():
            yield personal / installation


@functools.cache
def source_digest(path: Path) -> str:
    """Hash a module's source with that of every kernel module it imports, and the compiler's version."""
    text = path.read_text(encoding="utf-8")
    imported = re.findall(r"^from fmda\._jit\.([\w.]+) import", text, flags=re.MULTILINE)
    digests = [source_digest(Path(__file__).parent / f"{name.replace('.', '/')}.py") for name in imported]
    return _short_hash(" ".join([text, *digests, numba.__version__, llvmlite.__version__, np.__version__]))


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK | os.X_OK)
