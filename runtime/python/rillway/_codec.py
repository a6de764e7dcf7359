"""Python's values in the row encoding that checkpoints store, which runtime/core/src/row defines.

Encoding is also how a value is held against its type, and how it is copied.
"""

import operator
import reprlib
import struct
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from rillway import _unrolled, types
from rillway.row import make_row
from rillway.types import DataType, StructType

Encode = Callable[[Any], bytes]
# From the bytes and a place in them, to a value and the place after it.
Decode = Callable[[bytes, int], tuple[Any, int]]

_PRESENT, _NULL = b"\x01", b"\x02"
_EPOCH = datetime(1970, 1, 1)
_DAY = operator.attrgetter("year", "month", "day")
_MOMENT = operator.attrgetter("year", "month", "day", "hour", "minute", "second", "microsecond")
_MICROSECOND = timedelta(microseconds=1)
_DECIMALS = Context(prec=80, rounding=ROUND_HALF_UP)


class Misfit(TypeError):
    """A value that its type cannot hold."""

    def __init__(self, problem: str, path: Sequence[str] = ()) -> None:
        super().__init__(f"`{'.'.join(path)}`: {problem}" if path else problem)
        self.problem, self.path = problem, path

    def within(self, name: str) -> "Misfit":
        return Misfit(self.problem, [name, *self.path])


def out_of_range(column: str) -> OverflowError:
    return OverflowError(f"`{column}` has a time outside Python's years 1 to 9999. Filter it out")


class Codec:
    """For one value, which may be null. With `prints`, a STRING takes any value, as its text."""

    def __init__(self, data_type: DataType, prints: bool) -> None:
        self._data_type = data_type
        self._encode, self._decode = _parts(data_type, prints)

    def encode(self, value: Any) -> bytes:
        if value is None:
            return _NULL
        try:
            return _PRESENT + self._encode(value)
        except Misfit:
            raise
        except (TypeError, ValueError, ArithmeticError):
            if type(value).__name__ == "NaTType":
                return _NULL
            shown = f"the {type(value).__name__} {reprlib.repr(value)}"
            raise Misfit(f"{shown} does not fit {self._data_type.simpleString()}") from None

    def decode(self, data: bytes, at: int) -> tuple[Any, int]:
        return self._decode(data, at + 1) if data[at] == 1 else (None, at + 1)

    def copy(self, value: Any) -> Any:
        """The value as its type holds it."""
        return self.decode(self.encode(value), 0)[0]


class RowCodec:
    """For a tuple of columns."""

    def __init__(self, schema: StructType, prints: bool = True) -> None:
        self.names = tuple(schema.names)
        columns = [field.dataType for field in schema]
        codecs = [Codec(column, prints) for column in columns]
        self.write = _unrolled.writer(columns, [codec.encode for codec in codecs], self._blame)
        self.read = _unrolled.reader(columns, [codec.decode for codec in codecs], self._blame)

    def encode(self, row: Any) -> bytes:
        if type(row) is not tuple or len(row) != len(self.names):
            row = self._in_order(row)
        return self.write(row)

    def decode(self, data: bytes) -> tuple[Any, ...]:
        return self.read(data, 0)[0]

    def _blame(self, place: int, error: Exception) -> None:
        if isinstance(error, Misfit):
            raise error.within(self.names[place]) from None
        if isinstance(error, OverflowError):
            raise out_of_range(self.names[place]) from None

    def _in_order(self, row: Any) -> Sequence[Any]:
        if sorted(getattr(row, "__fields__", ())) == sorted(self.names):
            row = dict(zip(row.__fields__, row, strict=True))
        if isinstance(row, Mapping):
            return by_name(row, self.names)
        if not isinstance(row, tuple | list) or len(row) != len(self.names):
            wanted = f"({', '.join(self.names)}{',' * (len(self.names) == 1)})"
            raise Misfit(f"{reprlib.repr(row)} is not a tuple {wanted}")
        return row


def by_name(fields: Mapping[str, Any], names: Sequence[str]) -> tuple[Any, ...]:
    """As in Spark, a missing field is null and a spare one is left out. Both at once are a typo."""
    missing = [name for name in names if name not in fields]
    if missing and (spare := [name for name in fields if name not in names]):
        raise Misfit(f"it is missing, and the row has the unknown `{spare[0]}`", missing[:1])
    return tuple(map(fields.get, names))


def _parts(data_type: DataType, prints: bool) -> tuple[Encode, Decode]:
    if isinstance(data_type, StructType):
        return _struct(RowCodec(data_type, prints))
    if isinstance(data_type, types.ArrayType):
        element = Codec(data_type.elementType, prints)
        return _repeated(element, _elements, list)
    if isinstance(data_type, types.MapType):
        pair = StructType().add("key", data_type.keyType).add("value", data_type.valueType)
        return _repeated(Codec(pair, prints), _pairs, dict)
    if isinstance(data_type, types.DecimalType):
        return _decimal(data_type)
    if isinstance(data_type, types.StringType):
        return _counted(_printed if prints else str.encode, bytes.decode)
    return _PLAIN[type(data_type)]


def _number(
    width: int, to_number: Callable[[Any], int], to_value: Callable[[int], Any] = int
) -> tuple[Encode, Decode]:
    bias = 1 << (8 * width - 1)

    def encode(value: Any) -> bytes:
        return (to_number(value) + bias).to_bytes(width, "big")

    def decode(data: bytes, at: int) -> tuple[Any, int]:
        return to_value(int.from_bytes(data[at : at + width], "big") - bias), at + width

    return encode, decode


def _floating(layout: struct.Struct) -> tuple[Encode, Decode]:
    """Flipping the sign bit is negating."""

    def encode(value: Any) -> bytes:
        if isinstance(value, str | bytes):
            raise TypeError
        return layout.pack(-float(value))

    return encode, lambda data, at: (-layout.unpack_from(data, at)[0], at + layout.size)


def _decimal(data_type: types.DecimalType) -> tuple[Encode, Decode]:
    def unscaled(value: Any) -> int:
        if not isinstance(value, Decimal):
            value = Decimal(str(value) if isinstance(value, float) else operator.index(value))
        number = int(_DECIMALS.to_integral_value(_DECIMALS.scaleb(value, data_type.scale)))
        if abs(number) >= 10**data_type.precision:
            raise OverflowError
        return number

    return _number(16, unscaled, lambda number: _DECIMALS.scaleb(number, -data_type.scale))


def _counted(to_bytes: Encode, to_value: Callable[[bytes], Any]) -> tuple[Encode, Decode]:
    def encode(value: Any) -> bytes:
        data = to_bytes(value)
        return _varint(len(data)) + data

    def decode(data: bytes, at: int) -> tuple[Any, int]:
        length, at = _read_varint(data, at)
        return to_value(data[at : at + length]), at + length

    return encode, decode


def _struct(members: RowCodec) -> tuple[Encode, Decode]:
    def decode(data: bytes, at: int) -> tuple[Any, int]:
        values, at = members.read(data, at)
        return make_row(members.names, values), at

    return members.encode, decode


def _repeated(
    element: Codec, split: Callable[[Any], Iterable[Any]], join: Callable[[list[Any]], Any]
) -> tuple[Encode, Decode]:
    def encode(value: Any) -> bytes:
        parts = list(map(element.encode, split(value)))
        return _varint(len(parts)) + b"".join(parts)

    def decode(data: bytes, at: int) -> tuple[Any, int]:
        count, at = _read_varint(data, at)
        elements = []
        for _ in range(count):
            value, at = element.decode(data, at)
            elements.append(value)
        return join(elements), at

    return encode, decode


def _elements(value: Any) -> Iterable[Any]:
    if isinstance(value, str | bytes | Mapping):
        raise TypeError
    return list(value)


def _pairs(value: Any) -> Iterable[Any]:
    pairs = dict(value)
    if None in pairs:
        raise ValueError
    return pairs.items()


def _whole(value: Any) -> int:
    if type(value) is int:
        return value
    return (
        int(value)
        if isinstance(value, float | Decimal) and not value % 1
        else operator.index(value)
    )


def _printed(value: Any) -> bytes:
    return (str(value).lower() if isinstance(value, bool) else str(value)).encode()


def _truth(value: Any) -> bytes:
    return bytes([(False, True).index(value)])


def _days(value: date) -> int:
    return date(*_fields_of(value, date, _DAY)).toordinal() - _EPOCH.toordinal()


def _instant(value: datetime) -> int:
    """A time with no zone is in the process's, which for a worker is UTC."""
    micros, offset = _wall_clock(value), value.utcoffset()
    if offset is None and time.tzname != ("UTC", "UTC"):
        offset = datetime.astimezone(value).utcoffset()
    return micros - (offset or timedelta()) // _MICROSECOND


def _local_time(micros: int) -> datetime:
    if time.tzname == ("UTC", "UTC"):
        return _EPOCH + micros * _MICROSECOND
    seconds, fraction = divmod(micros, 1_000_000)
    return datetime.fromtimestamp(seconds).replace(microsecond=fraction)


def _wall_clock(value: datetime) -> int:
    return (datetime(*_fields_of(value, datetime, _MOMENT)) - _EPOCH) // _MICROSECOND


def _fields_of(value: Any, kind: type, fields: Callable[[Any], Any]) -> Any:
    """The base class's own methods misread pandas' subclasses, and crash on some."""
    if not isinstance(value, kind):
        raise TypeError
    return fields(value)


def _nothing(value: Any) -> bytes:
    raise TypeError


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 128:
        return data[at], at + 1
    rest, end = _read_varint(data, at + 1)
    return data[at] & 127 | rest << 7, end


_PLAIN: dict[type[DataType], tuple[Encode, Decode]] = {
    types.NullType: (_nothing, lambda data, at: (None, at)),
    types.BooleanType: (_truth, lambda data, at: (data[at] == 1, at + 1)),
    types.ByteType: _number(1, _whole),
    types.ShortType: _number(2, _whole),
    types.IntegerType: _number(4, _whole),
    types.LongType: _number(8, _whole),
    types.FloatType: _floating(struct.Struct(">f")),
    types.DoubleType: _floating(struct.Struct(">d")),
    types.BinaryType: _counted(lambda value: memoryview(value).tobytes(), bytes),
    types.DateType: _number(4, _days, lambda days: _EPOCH.date() + timedelta(days)),
    types.TimestampType: _number(8, _instant, _local_time),
    types.TimestampNTZType: _number(8, _wall_clock, lambda micros: _EPOCH + micros * _MICROSECOND),
    types.DayTimeIntervalType: _number(
        8, lambda value: timedelta.__floordiv__(value, _MICROSECOND), _MICROSECOND.__mul__
    ),
}
