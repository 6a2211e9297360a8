"""Loading a DBC with cantools, and finding signals in it by name."""

from pathlib import Path

from cantools.database.can import Database, Message, Signal

from drivenorm_dbc.errors import InputError, nearest_names

MAX_DBC_BYTES = 64 << 20


def load_dbc(path: Path) -> Database:
    """Load a DBC. Not strictly: a fault in a message that we do not read must not stop us."""
    if not path.is_file():
        raise InputError(f"{path}: no such DBC file.")
    if path.stat().st_size > MAX_DBC_BYTES:
        raise InputError(f"{path}: larger than the {MAX_DBC_BYTES >> 20} MiB limit for a DBC.")
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path}: binary or UTF-16, not a DBC. Save a DBC as ANSI or UTF-8 text.")
    database = Database(strict=False)
    try:
        database.add_dbc_string(text)
    except Exception as error:  # cantools lets KeyError and others escape for a faulty file
        raise InputError(
            f"{path}: cantools cannot read this DBC: {str(error)[:200]!a}. "
            "Mend or delete that part."
        ) from None
    if not any(message.signals for message in database.messages):
        raise InputError(f"{path}: this DBC defines no signals.")
    return database


def find_signal(database: Database, name: str, path: Path) -> tuple[Message, Signal]:
    """Look up `MESSAGE.SIGNAL`."""
    signals = {
        f"{message.name}.{signal.name}": (message, signal)
        for message in database.messages
        for signal in message.signals
    }
    if name in signals:
        return signals[name]
    # The right signal name under a wrong or absent message name beats any likeness in spelling.
    ending = "." + name.rpartition(".")[2].casefold()
    namesakes = [known for known in signals if known.casefold().endswith(ending)]
    raise InputError(f"{path}: no signal {name}. {nearest_names(name, namesakes or signals)}")
