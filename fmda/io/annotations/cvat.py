"""Write "CVAT for video 1.1", which groups boxes by target although they arrive by frame."""

import re
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape

from fmda.tracks import PRESENT, State
from fmda.trajectories import Row

# CVAT needs a label on every track.
DEFAULT_LABEL = "object"

_FLAGS = {
    State.TRACKED: 'outside="0" occluded="0"',
    State.OCCLUDED: 'outside="0" occluded="1"',
    State.LOST: 'outside="1" occluded="1"',
    State.OUTSIDE: 'outside="1" occluded="0"',
}
_BOX = '    <box frame="%d" %s keyframe="1" xtl="%.3f" ytl="%.3f" xbr="%.3f" ybr="%.3f" z_order="0"'
_SCORED_BOX = _BOX + ' score="%.4f" time="%.6f"/>\n'
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ROWS_IN_MEMORY = 16_384


class CvatDocument:
    """Keeps each target's boxes in a temporary file until `parts` puts them in order."""

    def __init__(self) -> None:
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 - lives until `close`
        self._waiting: dict[int, list[str]] = defaultdict(list)
        self._waiting_rows = 0
        # The offset and length in the spool of each stretch of a target's boxes.
        self._stretches: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self._last: dict[int, Row] = {}

    def add(self, rows: Iterable[Row]) -> None:
        """Take rows, which come in order of frame. Ctrl-C may leave only some of them taken."""
        for row in rows:
            frame, time, id, x, y, w, h, score, state, _ = row
            text = _SCORED_BOX % (frame, _FLAGS[state], x, y, x + w, y + h, score, time)
            last, self._last[id] = self._last.get(id), row
            self._waiting[id].append(text if last is None or last[0] + 1 == frame else _ending(last) + text)
            self._waiting_rows += 1
        if self._waiting_rows >= _ROWS_IN_MEMORY:
            self._spill()

    def _spill(self) -> None:
        for id in list(self._waiting):
            text, offset = _joined(self._waiting[id]).encode(), self._spool.tell()
            stretch = array("q", (offset, self._spool.write(text)))
            # Python raises KeyboardInterrupt only around calls, so the boxes never end up in both places.
            self._stretches[id] += stretch
            del self._waiting[id]
        self._waiting_rows = 0

    def parts(self, last_frame: int) -> Iterator[str]:
        """Yield the document for a clip that ends at `last_frame`."""
        labels = {id: _as_xml(last[9] or DEFAULT_LABEL) for id, last in self._last.items()}
        yield (
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
            f"  <meta>\n    <task>\n      <size>{last_frame + 1}</size>\n      <mode>interpolation</mode>\n"
            f"      <start_frame>0</start_frame>\n      <stop_frame>{max(last_frame, 0)}</stop_frame>\n"
            "      <labels>\n"
        )
        for label in sorted(set(labels.values())):
            yield f"        <label><name>{label}</name><attributes/></label>\n"
        yield "      </labels>\n    </task>\n  </meta>\n"
        for id, last in self._last.items():
            yield f'  <track id="{id}" label="{labels[id]}" source="auto">\n'
            stretches = self._stretches[id]
            for offset, length in zip(stretches[::2], stretches[1::2], strict=True):
                self._spool.seek(offset)
                yield self._spool.read(length).decode()
            # A box past the clip's last frame would not import.
            yield (
                _joined(self._waiting[id]) + (_ending(last) if last[0] < last_frame else "") + "  </track>\n"
            )
        yield "</annotations>\n"

    def close(self) -> None:
        """Delete the temporary file."""
        self._spool.close()


def _joined(boxes: list[str]) -> str:
    return "".join(boxes).replace(' time="nan"', "")


def _ending(last: Row) -> str:
    """Return the box that stops CVAT from carrying a target on after its row `last`."""
    frame, _, _, x, y, w, h, _, state, _ = last
    return _BOX % (frame + 1, _FLAGS[State.OUTSIDE], x, y, x + w, y + h) + "/>\n" if state in PRESENT else ""


def _as_xml(label: str) -> str:
    """Escape a label into ASCII. Characters that XML cannot hold at all become U+FFFD."""
    text = escape(_NOT_XML.sub("\ufffd", label))
    return "".join(character if " " <= character <= "~" else f"&#{ord(character)};" for character in text)
