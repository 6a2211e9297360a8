"""The one exception for faults that a user can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class InputError(Exception):
    """A file, option or device cannot be used. The message names the cause and the remedy."""


def nearest_names(wrong: str, names: Iterable[str]) -> str:
    """Suggest the real names most like a mistyped one, as the last sentence of a message."""
    by_folded = {name.casefold(): name for name in names}
    close = get_close_matches(wrong.casefold(), by_folded, n=3, cutoff=0)
    return f"Nearest: {', '.join(by_folded[name] for name in close)}."


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
