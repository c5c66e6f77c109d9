"""Annotation files: tracks, start boxes and detections in, tracks out.

Each format's own origin for frames and pixels is converted in its module and nowhere else.
"""

from fmda.io.annotations.reading import (
    FORMATS,
    Start,
    annotation_file,
    read_detections,
    read_start_boxes,
    read_tracks,
)
from fmda.io.annotations.writing import Writer, open_writer

__all__ = [
    "FORMATS",
    "Start",
    "Writer",
    "annotation_file",
    "open_writer",
    "read_detections",
    "read_start_boxes",
    "read_tracks",
]
