"""Read a method's settings from a TOML file."""

import tomllib

from fmda.errors import InputError
from fmda.io.outputs import PathLike
from fmda.io.text import open_text
from fmda.methods import METHODS, method_class
from fmda.settings import Settings


def read_config(path: PathLike, method: str) -> Settings:
    """Return `method`'s config. Settings stand at the top of the file, or in a table named for a method."""
    config_class = method_class(method).config_class
    with open_text(path) as file:
        try:
            values = tomllib.loads("".join(file.lines()))
        except tomllib.TOMLDecodeError as error:
            raise file.error(None, f"this is not valid TOML: {error}") from None
    tables = {name: values.pop(name) for name in METHODS if isinstance(values.get(name), dict)}
    if tables and method not in tables and not values:
        raise file.error(None, f"it has settings for {' and '.join(tables)}, but the method is {method}")
    try:
        return config_class.from_mapping(values | tables.get(method, {}))
    except InputError as error:
        raise file.error(None, str(error)) from None
