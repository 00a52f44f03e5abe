"""The bytes of a text file, as lines."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from calipers.errors import InputError


def opener(compression: str | None) -> Any:
    if compression != "zstd":
        return gzip.open if compression else open
    return _zstd().open


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


class Text(NamedTuple):
    name: str
    path: str
    compression: str | None = None
    encoding: str | None = None

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        damage: tuple[type[Exception], ...] = (gzip.BadGzipFile, zlib.error, EOFError)
        if self.compression == "zstd":
            damage += (_zstd().ZstdError,)
        encoding = self.encoding or "utf-8"
        try:
            with opener(self.compression)(self.path, "rt", encoding=encoding, newline="") as file:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                yield file
        except UnicodeError:
            raise self.undecodable() from None
        except damage as error:
            raise InputError(f"{self.name} cannot be read: it is damaged ({error}).") from None

    def undecodable(self) -> InputError:
        return InputError(
            f"{self.name} is not {self.encoding or 'UTF-8'} text. Name its encoding with "
            "--text-encoding: cp1252 for Excel's CSV, or utf-16 for its Unicode text."
        )
