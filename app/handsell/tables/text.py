"""A file's bytes as text, a block at a time."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import ftfy

from handsell.errors import BadInput
from handsell.tables.table import quoted

BLOCK_BYTES = 4 * 2**20
MAX_LINE = 16 * 2**20

_GZIP = b"\x1f\x8b"
_TELLING_BYTES = re.compile(rb"[\x80-\xff][^\r\n]{0,1000}[\x80-\xbf]*")  # whole characters
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_CELL_END = re.compile(r'[,;:|"\t\r\n]')


class TextFile:
    def __init__(self, path: Path, encoding: str | None):
        self.path = path
        self.sample: str | None = None  # of text that a wrong encoding would garble
        self.done = 0.0
        self.encoding = encoding or self._encoding()
        try:
            "".encode(self.encoding)  # refuses codecs that are not for text, too
        except LookupError:
            raise BadInput(
                f"--encoding {encoding} is unknown. Try a name such as utf-8 or windows-1250."
            ) from None

    def pieces(self) -> Iterator[str]:
        """The text, cut anywhere."""
        line = 1
        try:
            for text in codecs.iterdecode(self._bytes(), self.encoding):
                text = text.removeprefix("\ufeff")
                self.sample = self.sample or _sample(text)
                line += text.count("\n")
                yield text
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise BadInput(
                f"{self.path}, line {line}: this is not {self.encoding} text. "
                "Name the file's encoding with --encoding."
            ) from None

    def blocks(self) -> Iterator[str]:
        """The text, cut at line ends."""
        rest = ""
        for piece in self.pieces():
            text = rest + piece
            cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
            block, rest = text[:cut], text[cut:]
            if len(rest) > MAX_LINE:
                raise BadInput(f"{self.path} has a line of over {MAX_LINE // 2**20} MiB.")
            if block:
                yield block
        if rest:
            yield rest

    def describe(self) -> str:
        sample = f" such as {self.sample} (if garbled, pass --encoding)" if self.sample else ""
        return f"{self.encoding} text{sample}"

    def _encoding(self) -> str:
        """As a file may not fit in memory, ftfy is shown its first bytes that are not ASCII."""
        found = (_TELLING_BYTES.search(data) for data in self._bytes() if not data.isascii())
        shown = next((match[0] for match in found if match), b"")
        _, name = ftfy.guess_bytes(shown + b" " * (len(shown) % 2))  # UTF-16 comes in pairs
        return name.removeprefix("sloppy-").removesuffix("-variants")

    def _bytes(self) -> Iterator[bytes]:
        size = self.path.stat().st_size
        with self.path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
            try:
                while data := stream.read(BLOCK_BYTES) + stream.readline(BLOCK_BYTES):
                    self.done = raw.tell() / size
                    yield data
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise BadInput(f"{self.path} is damaged or cut short: {error}.") from None


def _sample(text: str) -> str | None:
    """The surroundings, within its cell, of the first character that is not ASCII."""
    if text.isascii() or not (found := _NOT_ASCII.search(text)):
        return None
    at = found.start()
    before = _CELL_END.split(text[max(at - 30, 0) : at])[-1]
    return quoted((before + _CELL_END.split(text[at : at + 20])[0]).strip(" "))
