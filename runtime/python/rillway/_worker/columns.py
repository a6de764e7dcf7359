"""Between Arrow's columns and Python's values."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta, timezone
from functools import partial
from itertools import chain
from operator import methodcaller
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from rillway._codec import out_of_range
from rillway.row import Row, make_row, row_class

Convert = Callable[[Any], Any]

# More rows than this become Python's values a slice at a time.
_SLICE_ROWS = 1 << 14
_NONE = type(None)
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


def read(stream: memoryview) -> Any:
    """The one batch of an Arrow stream."""
    return pa.ipc.open_stream(pa.py_buffer(stream)).read_next_batch()


def write(schema: Any, columns: Sequence[Any]) -> Any:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as writer:
        writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))
    return sink.getvalue()


def in_zone(data_type: Any, zone: str | None) -> Any:
    """The type with its instants shown in a zone. With none, they are bare times in UTC."""
    if pa.types.is_timestamp(data_type) and data_type.tz:
        return pa.timestamp("us", zone)
    if pa.types.is_struct(data_type):
        return pa.struct([field.with_type(in_zone(field.type, zone)) for field in data_type])
    if pa.types.is_map(data_type):
        return pa.map_(in_zone(data_type.key_type, zone), in_zone(data_type.item_type, zone))
    if pa.types.is_list(data_type):
        return pa.list_(data_type.value_field.with_type(in_zone(data_type.value_type, zone)))
    return data_type


def viewed(column: Any, zone: str | None) -> Any:
    shown = in_zone(column.type, zone)
    return column if shown == column.type else column.view(shown)


def processor_rows(batch: Any, zone: str) -> Iterator[Row]:
    """As PySpark gives them to a processor: times have a zone, and a struct is a dict."""
    return _rows(batch, lambda column: _values(column, zone))


def function_rows(batch: Any) -> Iterator[Row]:
    return _rows(batch, function_values)


def function_values(column: Any) -> list[Any]:
    """As PySpark gives them to a function: times have no zone, and a struct is a Row."""
    values = _values(column, None)
    convert = _nested_converter(column.type)
    return list(map(convert, values)) if convert else values


def _values(column: Any, zone: str | None) -> list[Any]:
    if not pa.types.is_timestamp(column.type) or column.null_count:
        return viewed(column, zone).to_pylist()  # type: ignore[no-any-return]
    # This is several times quicker than pyarrow's way.
    since_epoch = map(_MICROSECOND.__mul__, column.view(pa.int64()).to_pylist())
    if not (zone and column.type.tz):
        return list(map(_EPOCH.__add__, since_epoch))
    times = map(_EPOCH.replace(tzinfo=timezone.utc).__add__, since_epoch)
    return list(times if zone == "UTC" else map(methodcaller("astimezone", ZoneInfo(zone)), times))


def _rows(batch: Any, to_values: Callable[[Any], list[Any]]) -> Iterator[Row]:
    make = partial(tuple.__new__, row_class(tuple(batch.schema.names)))

    def values_of(name: str, column: Any) -> list[Any]:
        try:
            return to_values(column)
        except OverflowError:
            raise out_of_range(name) from None

    def rows_of(part: Any) -> Iterator[Row]:
        return map(make, zip(*map(values_of, part.schema.names, part.columns), strict=True))

    if batch.num_rows <= _SLICE_ROWS:
        return rows_of(batch)
    starts = range(0, batch.num_rows, _SLICE_ROWS)
    return chain.from_iterable(rows_of(batch.slice(start, _SLICE_ROWS)) for start in starts)


def _nested_converter(data_type: Any) -> Convert | None:
    def part(member_type: Any) -> Convert:
        return _nested_converter(member_type) or (lambda value: value)

    def unless_null(convert: Convert) -> Convert:
        return lambda value: None if value is None else convert(value)

    if pa.types.is_struct(data_type):
        members = {field.name: part(field.type) for field in data_type}
        names = tuple(members)
        return unless_null(lambda s: make_row(names, [members[name](s[name]) for name in names]))
    if pa.types.is_map(data_type):
        key, item = part(data_type.key_type), part(data_type.item_type)
        return unless_null(lambda pairs: {key(k): item(v) for k, v in pairs})
    if pa.types.is_list(data_type) and (element := _nested_converter(data_type.value_type)):
        return unless_null(lambda elements: list(map(element, elements)))
    return None


class Builder:
    """Makes a column. `copy` converts or refuses the values that Arrow could misread."""

    def __init__(self, data_type: Any, copy: Convert, is_copied: bool = False) -> None:
        self._type, self._copy, self._is_copied = data_type, copy, is_copied
        self._safe = {_NONE, *_safe_classes(data_type)}

    def build(self, values: Sequence[Any]) -> Any:
        if self._is_copied or self._safe.issuperset(map(type, values)):
            try:
                return pa.array(values, self._type)
            except (pa.ArrowException, OverflowError, UnicodeError):
                pass
        return pa.array(list(map(self._copy, values)), self._type)


def _safe_classes(data_type: Any) -> list[type]:
    kinds: dict[Callable[[Any], bool], list[type]] = {
        pa.types.is_integer: [int],
        pa.types.is_float64: [float, int],
        pa.types.is_string: [str],
        pa.types.is_boolean: [bool],
        pa.types.is_binary: [bytes],
        pa.types.is_date: [date],
        # Without a zone, Arrow would move a zoned time to UTC and not keep its wall clock.
        lambda own: pa.types.is_timestamp(own) and bool(own.tz): [datetime],
    }
    return next((classes for is_kind, classes in kinds.items() if is_kind(data_type)), [])
