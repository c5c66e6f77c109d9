"""Match detections with targets, and decide when targets begin and end; see `docs/detections.md`."""
