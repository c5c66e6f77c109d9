"""Show a caller's value inside a one-line message."""

import reprlib


def quoted(value: object) -> str:
    """Return a short `repr` of `value` on one line, whatever it is."""
    try:
        text = reprlib.repr(value)
    except ValueError:  # Python refuses to print an integer with thousands of digits.
        return "a huge number"
    return " ".join(line.strip() for line in text.splitlines())
