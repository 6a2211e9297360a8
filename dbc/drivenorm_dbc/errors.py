"""The one exception for faults that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """A file, option or device cannot be used. The message names the cause and the remedy."""


def nearest_names(wrong: str, names: Iterable[str]) -> str:
    """Suggest the real names most like a mistyped one, as the last sentence of a message."""
    by_folded = {name.casefold(): name for name in names}
    close = get_close_matches(wrong.casefold(), by_folded, n=3, cutoff=0)
    return f"Nearest: {', '.join(by_folded[name] for name in close)}."
