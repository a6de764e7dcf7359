"""A few rows in the encoding of state, as runtime/python/src/rows.rs describes them."""

from collections.abc import Iterable, Iterator
from datetime import timezone
from typing import Any
from zoneinfo import ZoneInfo

from rillway._codec import RowCodec, out_of_range
from rillway._ddl import parse_columns
from rillway.row import Row, row_class
from rillway.types import TimestampType

_STREAM_START = b"\xff" * 4
_LENGTH_BYTES = 4


def is_stream(rows: memoryview) -> bool:
    return rows[:_LENGTH_BYTES] == _STREAM_START


def pack(encoded: Iterable[bytes]) -> bytes:
    return b"".join([len(row).to_bytes(_LENGTH_BYTES, "little") + row for row in encoded])


class Unpacker:
    """Gives the rows that `columns.processor_rows` would."""

    def __init__(self, columns: str, zone: str) -> None:
        schema = parse_columns(columns)
        self._codec, self._class = RowCodec(schema), row_class(tuple(schema.names))
        self._instants = [
            at for at, own in enumerate(schema) if type(own.dataType) is TimestampType
        ]
        self._zone = None if zone == "UTC" or not self._instants else ZoneInfo(zone)

    def rows(self, packed: memoryview) -> Iterator[Row]:
        data, at, read = bytes(packed), 0, self._codec.read
        while at < len(data):
            values, at = read(data, at + _LENGTH_BYTES)
            yield tuple.__new__(self._class, self._in_zone(values) if self._instants else values)

    def _in_zone(self, row: tuple[Any, ...]) -> list[Any]:
        values = list(row)
        for place in self._instants:
            if values[place] is not None:
                values[place] = self._zoned(values[place], place)
        return values

    def _zoned(self, time: Any, place: int) -> Any:
        try:
            time = time.replace(tzinfo=timezone.utc)
            return time.astimezone(self._zone) if self._zone else time
        except OverflowError:
            raise out_of_range(self._codec.names[place]) from None
