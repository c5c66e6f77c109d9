"""Frames and annotation files, in and out."""
