"""Reading a file, gzipped or not, in bounded chunks of whole lines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from isal import isal_zlib

from drivenorm_dbc.errors import InputError

CHUNK_BYTES = 1 << 20  # also the longest line
_HEAD_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW_BITS = 31


@dataclass
class LogFile:
    """A file being read, with what its reader has to report."""

    path: Path
    on_progress: Callable[[int], None] = lambda byte_count: None
    warnings: list[str] = field(default_factory=list)

    def warn(self, text: str) -> None:
        self.warnings.append(f"{self.path.name}: {text}")

    def head(self) -> bytes:
        """The start of the content, by which its format is known."""
        if not self.path.is_file():
            self.path.stat()
            raise InputError("not a regular file. Save the data to a file first.")
        return next(LogFile(self.path).blocks(_HEAD_BYTES), b"")

    def blocks(self, size: int = CHUNK_BYTES) -> Iterator[bytes]:
        """Yield the content, inflated if need be, at most `size` bytes at a time."""
        with self.path.open("rb") as file:
            is_gzip = file.peek(2).startswith(_GZIP_MAGIC)
            stored = (self._counted(block) for block in iter(lambda: file.read(size), b""))
            yield from self._inflate(stored, size) if is_gzip else stored

    def line_chunks(self) -> Iterator[bytes]:
        """Yield whole lines, many at a time. Only the last can lack its line end."""
        tail = b""
        for block in self.blocks():
            cut = block.rfind(b"\n") + 1
            if cut:
                yield b"".join((tail, memoryview(block)[:cut]))
                tail = block[cut:]
            else:
                # A power cut can leave any length of zeros; one of them is enough to mark it.
                tail = (tail + block).rstrip(b"\0") + b"\0" * block.endswith(b"\0")
            if len(tail) > CHUNK_BYTES:
                raise InputError(f"a line is longer than the limit of {CHUNK_BYTES >> 20} MiB.")
        if tail:
            yield tail

    def _counted(self, block: bytes) -> bytes:
        self.on_progress(len(block))
        return block

    def _inflate(self, stored: Iterator[bytes], size: int) -> Iterator[bytes]:
        # Not gzip.open, which drops the data that it holds when it meets a cut-off end.
        inflater = isal_zlib.decompressobj(_GZIP_WINDOW_BITS)
        for block in stored:
            while block := block.lstrip(b"\0") if inflater.eof else block:
                if inflater.eof:  # another gzip member follows, as after `cat a.gz b.gz`
                    inflater = isal_zlib.decompressobj(_GZIP_WINDOW_BITS)
                try:
                    yield inflater.decompress(block, size)
                except isal_zlib.error as error:
                    raise InputError(
                        f"the gzip data is damaged ({error}). Copy it again."
                    ) from None
                block = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        yield inflater.flush()
        if not inflater.eof:
            self.warn("the gzip data is cut off; everything before the cut was read.")
