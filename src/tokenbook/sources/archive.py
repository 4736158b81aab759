"""A compressed log. A small one can unpack to many gigabytes, so what no real log holds is given up."""

from typing import IO

from tokenbook.usage.zstd import zstd

FREE_BYTES, MAX_RATIO = 64 * 2**20, 1000
FREE_LINES, PACKED_BYTES_PER_LINE = 50_000, 4  # A real line has a time or an id, which cannot be packed away.
MAX_REJECTIONS, MAX_BROKEN_BYTES = 20_000, 4 * 2**20


class JunkError(zstd.ZstdError):
    pass


class Archive(zstd.ZstdFile):
    """`size` is the packed one. Past a limit, the next read raises JunkError."""

    def __init__(self, file: str | IO[bytes], size: int) -> None:
        super().__init__(file)
        self._bytes_left = FREE_BYTES + size * MAX_RATIO
        self._lines_left = self._rows_left = FREE_LINES + size // PACKED_BYTES_PER_LINE
        self._rejections = self._broken_bytes = 0

    def read(self, size: int | None = -1) -> bytes:
        return self._counted(super().read(-1 if size is None else size))

    def read1(self, size: int | None = -1) -> bytes:
        return self._counted(super().read1(-1 if size is None else size))

    def readline(self, size: int | None = -1) -> bytes:
        return self._counted(super().readline(size))

    def count_rows(self, rows: int) -> None:
        self._rows_left -= rows

    def count_rejection(self, size: int) -> None:
        """`size` is that of a broken line. A single long one costs only itself."""
        if self._rejections >= MAX_REJECTIONS or self._broken_bytes > MAX_BROKEN_BYTES:
            raise JunkError
        self._rejections, self._broken_bytes = self._rejections + 1, self._broken_bytes + size

    def _counted(self, data: bytes) -> bytes:
        if data and min(self._bytes_left, self._lines_left, self._rows_left) < 0:
            raise JunkError
        self._bytes_left -= len(data)
        self._lines_left -= data.count(b"\n")
        return data
