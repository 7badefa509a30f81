"""A file's bytes as text, in blocks of whole lines."""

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
GZIP = b"\x1f\x8b"

_NOT_ASCII = re.compile(r"[^\x00-\x7f\ufeff]")
_CELL_END = re.compile(r'[,;|"\t\r\n]')


class TextFile:
    def __init__(self, path: Path, encoding: str | None):
        self.path, self.encoding = path, encoding
        self.sample: str | None = None  # of text that a wrong encoding would garble
        self.done = 0.0

    def blocks(self) -> Iterator[str]:
        rest, lines = "", 0
        try:
            for text in self._decoded():
                text = rest + text
                cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
                block, rest = text[:cut], text[cut:]
                if len(rest) > MAX_LINE:
                    raise BadInput(f"{self.path} has a line of over {MAX_LINE // 2**20} MiB.")
                if block:
                    lines += block.count("\n")
                    yield block
        except UnicodeDecodeError as error:
            line = lines + error.object.count(b"\n", 0, error.start) + 1
            raise BadInput(
                f"{self.path}, line {line}: this is not {self.encoding or error.encoding} text. "
                "Name the file's encoding, as in --encoding windows-1250."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise BadInput(f"{self.path} is damaged or cut short: {error}.") from None
        if rest:
            yield rest

    def describe(self) -> str:
        if self.sample is None:
            return f"{self.encoding or 'utf-8'} text"
        return f"{self.encoding} text such as {self.sample} (if garbled, pass --encoding)"

    def _decoded(self) -> Iterator[str]:
        size, decoder = self.path.stat().st_size, self._decoder()
        with self.path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP) else raw
            while data := stream.read(BLOCK_BYTES):
                if self.encoding is None and not data.isascii():
                    # ftfy decodes what it is given, so it gets whole lines and an even length.
                    data += stream.readline(MAX_LINE)
                    name = ftfy.guess_bytes(data + b" " * (len(data) % 2))[1]
                    self.encoding = name.removeprefix("sloppy-").removesuffix("-variants")
                    decoder = self._decoder()
                text = decoder.decode(data).removeprefix("\ufeff")
                if not (self.sample or text.isascii()) and (found := _NOT_ASCII.search(text)):
                    at = found.start()
                    before = _CELL_END.split(text[max(at - 20, 0) : at])[-1]
                    self.sample = quoted(before + _CELL_END.split(text[at : at + 20])[0])
                self.done = raw.tell() / size
                yield text
        yield decoder.decode(b"", final=True)

    def _decoder(self) -> codecs.IncrementalDecoder:
        try:
            "".encode(self.encoding or "ascii")  # refuses codecs that are not for text, too
        except LookupError:
            raise BadInput(
                f"--encoding {self.encoding} is unknown. Try a name such as utf-8 or windows-1250."
            ) from None
        return codecs.getincrementaldecoder(self.encoding or "ascii")()
