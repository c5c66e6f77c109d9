"""Match detections with targets, and decide when targets begin and end. `docs/detections.md` has the rules."""
