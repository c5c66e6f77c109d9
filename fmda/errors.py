"""What fmda raises. Each error is also the built-in that a caller would think to catch."""


class FmdaError(Exception):
    """Base of every error that bad input causes. The message is one line."""


class InputError(FmdaError, ValueError):
    """A value, or the content of a file, cannot be used."""


class UnknownIdError(FmdaError, KeyError):
    """No target has this id."""

    def __str__(self) -> str:
        # KeyError would put quotes around the sentence.
        return str(self.args[0])


class FileError(FmdaError, OSError):
    """A file cannot be opened, decoded or written."""
