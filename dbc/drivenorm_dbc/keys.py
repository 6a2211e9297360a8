"""A frame's key is its id, plus `EXTENDED_FLAG` for a 29-bit id, as a DBC writes it."""

EXTENDED_FLAG = 1 << 31
MAX_STANDARD_ID, MAX_ID = 0x7FF, (1 << 29) - 1
