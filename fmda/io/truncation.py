"""Notice a video file that was cut short, which FFmpeg often reads to a silent, early end.

Frame counts and durations in headers are often wrong in sound files. Lengths in bytes are not.
"""

import os
from typing import BinaryIO

_TRANSPORT_PACKETS = (188, 192, 204)
_UNKNOWN_RIFF_LENGTHS = (0, 0xFFFFFFFF)


def is_cut_short(file: BinaryIO, container: str) -> bool:
    """Return whether `file` is shorter than its structure says. `container` is FFmpeg's name for it."""
    size = os.fstat(file.fileno()).st_size
    if container == "mpegts":
        return all(size % packet for packet in _TRANSPORT_PACKETS)
    chunk_length = {"mov": _mp4_box, "matroska": _ebml_element, "avi": _riff_chunk}.get(container)
    position = 0
    while chunk_length and position < size:
        file.seek(position)
        length = chunk_length(file.read(16).ljust(16, b"\0"))
        if not length:
            break
        position += length
    return position > size


# Each function below returns the whole length of the top-level chunk that starts with `head`, or None
# if the length is open or the bytes are something else, such as a trailer that a phone appended.


def _mp4_box(head: bytes) -> int | None:
    length = int.from_bytes(head[:4])
    if head[4:8] not in (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"skip", b"sidx", b"uuid"):
        return None
    return int.from_bytes(head[8:]) if length == 1 else length


def _ebml_element(head: bytes) -> int | None:
    if head[:4] not in (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67") or not head[4]:
        return None
    # The position of the first set bit gives the width of the number; all ones mean a live stream.
    width = 9 - head[4].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(head[4 : 4 + width]) & unknown
    return None if length == unknown else 4 + width + length


def _riff_chunk(head: bytes) -> int | None:
    length = int.from_bytes(head[4:8], "little")
    return 8 + length if head[:4] == b"RIFF" and length not in _UNKNOWN_RIFF_LENGTHS else None
