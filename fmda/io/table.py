"""Delimited text as people save it: any usual separator, a title, empty rows, decimal commas."""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmda.io.outputs import PathLike
from fmda.io.text import TextFile, open_text
from fmda.quoting import quoted

Columns = dict[str, NDArray[Any]]

_SEPARATORS = "\t;,| "
_MOST_TITLE_LINES = 1000
_SNIFFED_CHARACTERS = 4096
_ROWS_AT_ONCE = 512
_TIDY_ROWS_AT_ONCE = 4096
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf", re.IGNORECASE)
# A unit that we would misread stays in the name, so that the column is not taken for ours.
_UNIT_OR_PUNCTUATION = re.compile(r"[(\[](?![mc]?m\b|ms\b)[^()\[\]]*[)\]]|[^\w%]|_")
# A spreadsheet's error values start with '#' too, but stand in a row of data.
_COMMENT = re.compile(r"\s*(```|#(?!N/A|[A-Z/0]+[!?]|##+([,;\t]|$)))")
_MAYBE_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2},\d{3}\s*")


def plain_name(heading: str) -> str:
    """Return a column's name in lower case, without spaces, punctuation or a unit in brackets."""
    return _UNIT_OR_PUNCTUATION.sub("", unicodedata.normalize("NFKC", heading).lower())


class Table:
    """A table's rows, read once. It starts at the first line that `is_header` accepts or that is numbers.

    Attributes
    ----------
    names
        The header's plain names; empty if there is no header.
    first
        The cells of the table's first line, header or not; empty if the file has no table.
    line
        The number of that line, from 1.
    titles
        The number and cells of each line passed over above the table, comments aside.
    """

    def __init__(self, file: TextFile, is_header: Callable[[list[str]], bool]) -> None:
        self.file = file
        self.names: list[str] = []
        self.first: list[str] = []
        self.titles: list[tuple[int, list[str]]] = []
        self.line = 0
        self._separator = ","
        self._lines = file.lines()
        self._marks: dict[str, tuple[int, str]] = {}
        self._comma_is_decimal = False
        self._find_start(is_header)
        # How many lines come before those that `_lines` has left.
        self._above = self.line if self.names else self.line - 1

    def _find_start(self, is_header: Callable[[list[str]], bool]) -> None:
        for line, text in enumerate(self._lines, 1):
            self.line = line
            if not text.strip(_SEPARATORS + '"\n'):
                continue
            splits = _splits(text[:_SNIFFED_CHARACTERS].lstrip("# "))
            for separator, cells in splits.items():
                if is_header(names := [plain_name(cell) for cell in cells]):
                    self._separator, self.first, self.names = separator, cells, names
                    return
            if _COMMENT.match(text):
                continue
            separator = max(splits, key=lambda separator: _count_numbers(splits[separator]))
            cells, numbers = splits[separator], _count_numbers(splits[separator])
            if numbers == len(cells) > 0 or numbers >= max(3, len(cells) / 2):
                is_cut = len(text) > _SNIFFED_CHARACTERS
                self.first = _trimmed(text.split(separator.strip(" ") or None)) if is_cut else cells
                self._separator = separator
                self._lines = chain([text], self._lines)
                return
            self.titles.append((self.line, max(splits.values(), key=len)))
            if len(self.titles) > _MOST_TITLE_LINES:
                return

    def column(self, *names: str) -> int | None:
        """Return the place of the column that has the first of `names` that the header holds."""
        for name in names:
            if self.names.count(name) > 1:
                raise self.file.error(self.line, f"two columns are named {name!r}")
            if name in self.names:
                return self.names.index(name)
        return None

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and cells of each row, less the empty cells at its end."""
        line = self._above + 1
        reader = _reader(self._lines, self._separator, strict=True)
        try:
            for cells in reader:
                is_comment = cells and cells[0][:1] in "#`" and self._is_comment(cells)
                if len(cells) == 1 and not self.names:
                    # Some published files change their separator from row to row.
                    cells = max(_splits(cells[0]).values(), key=_count_numbers)
                if not is_comment and _trimmed(cells):
                    yield line, cells
                line = self._above + reader.line_num + 1
        except csv.Error as error:
            raise self.file.error(line, f"cannot split the row; check its quotes ({error})") from None

    def _is_comment(self, cells: list[str]) -> bool:
        # A name such as "#1.mp4" starts a row that is as wide as the header.
        is_name = 0 < len(self.names) <= len(cells) and not cells[0].startswith("# ")
        return _COMMENT.match(self._separator.join(cells)) is not None and not is_name

    def full_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield `rows`, each as wide as the first line. Only under a header may a row stop short."""
        width = len(self.first)
        for line, cells in self.rows():
            if len(cells) != width:
                if len(cells) > width or not self.names:
                    raise self.file.error(line, f"{len(cells)} values, where line {self.line} has {width}")
                cells += [""] * (width - len(cells))
            yield line, cells

    def read(self, places: Mapping[str, int], texts: Collection[str] = ()) -> Columns:
        """Return the columns at `places`, by name, and each row's number as "line".

        Those named in `texts` are arrays of str. The others are float64, NaN where a cell is empty.
        """
        batches = [*self._tidy_batches(places, texts), *self._other_batches(places, texts)]
        self.check_decimal_marks()
        return {
            name: np.concatenate([batch.pop(name) for batch in batches] or [np.empty(0)])
            for name in ("line", *places)
        }

    def _tidy_batches(self, places: Mapping[str, int], texts: Collection[str]) -> Iterator[Columns]:
        """Read with NumPy, which is several times faster, for as long as every line is a plain row."""
        kinds = {place: "O" if name in texts else "f8" for name, place in places.items()}
        row_type = np.dtype([(str(place), kinds.get(place, "U1")) for place in range(len(self.first))])
        while batch := list(islice(self._lines, _TIDY_ROWS_AT_ONCE)):
            joined, rows = "".join(batch), np.empty(0, row_type)
            if not (joined.isspace() or any(mark in joined for mark in '"#')):
                with suppress(ValueError):
                    delimiter = self._separator.strip(" ") or None
                    rows = np.loadtxt(batch, row_type, comments=None, delimiter=delimiter, ndmin=1)
            if len(rows) != len(batch):
                self._lines = chain(batch, self._lines)
                return
            columns = {"line": self._above + 1 + np.arange(len(rows))}
            for name, place in places.items():
                column = rows[str(place)]
                columns[name] = _texts(column) if name in texts else column.copy()
                if (
                    name not in texts
                    and "." not in self._marks
                    and (fractions := column > np.floor(column)).any()
                ):
                    self._marks["."] = columns["line"][fractions][0], str(column[fractions][0])
            self._above += len(rows)
            yield columns

    def _other_batches(self, places: Mapping[str, int], texts: Collection[str]) -> Iterator[Columns]:
        rows = self.full_rows()
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            lines, cells = zip(*batch, strict=True)
            columns = list(zip(*cells, strict=True))
            yield {"line": np.array(lines)} | {
                name: _texts(columns[place]) if name in texts else self.numbers(name, columns[place], lines)
                for name, place in places.items()
            }

    def numbers(self, name: str, cells: Sequence[str], lines: Sequence[int]) -> NDArray[np.float64]:
        """Convert cells, each from one of `lines`; an empty one is NaN. Call `check_decimal_marks` last."""
        joined = "".join(cells)
        for mark in ".,":
            if mark not in self._marks and mark in joined:
                self._marks[mark] = next(at for at in zip(lines, cells, strict=True) if mark in at[1])
        plain = cells
        if "," in joined or "−" in joined or "" in cells:
            plain = [cell.replace(",", ".").replace("−", "-").strip() or "nan" for cell in cells]
            self._comma_is_decimal = self._comma_is_decimal or any(
                "," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells
            )
        unread = iter(plain)
        try:
            return np.fromiter(map(float, unread), np.float64, len(cells))
        except ValueError:
            row = len(cells) - len(list(unread)) - 1
            raise self.file.error(lines[row], f"{name} is {quoted(cells[row])}, not a number") from None

    def check_decimal_marks(self) -> None:
        """Refuse the table if a comma or point in its numbers may have separated thousands."""
        if "," not in self._marks:
            return
        line, cell = self._marks[","]
        if "." in self._marks:
            other_line, other = self._marks["."]
            problem = f"{cell!r} has a comma and {other!r} on line {other_line} a point"
        elif not self._comma_is_decimal and self._separator != ";":
            problem = f"the comma in {cell!r} could mark decimals or thousands"
        else:
            return
        raise self.file.error(line, f"{problem}; write decimal points and no thousands separators")


def read_records(
    path: PathLike, required: Sequence[str], optional: Sequence[str] = ()
) -> list[tuple[int, dict[str, str]]]:
    """Read a table of text: each row's line number, and its cell under each name ('' if it has none)."""
    with open_text(path) as file:
        table = Table(file, lambda names: all(plain_name(name) in names for name in required))
        if not table.names:
            raise file.error(None, f"no header row names the columns {', '.join(required)}")
        places = {name: table.column(plain_name(name)) for name in (*required, *optional)}
        return [
            (line, {name: "" if place is None else cells[place].strip() for name, place in places.items()})
            for line, cells in table.full_rows()
        ]


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _splits(text: str) -> dict[str, list[str]]:
    """Return a line's cells under each separator. If it holds none, it is taken to use commas."""
    separators = [separator for separator in _SEPARATORS if separator in text.strip()] or [","]
    return {separator: _trimmed(next(_reader([text], separator), [])) for separator in separators}


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _count_numbers(cells: list[str]) -> int:
    return sum(_NUMBER.fullmatch(cell.strip()) is not None for cell in cells)


def _texts(cells: Collection[str]) -> NDArray[Any]:
    # Equal cells share one string, so that a long column costs a pointer a row.
    distinct = {cell: cell.strip() for cell in set(cells)}
    return np.fromiter(map(distinct.__getitem__, cells), object, len(cells))
