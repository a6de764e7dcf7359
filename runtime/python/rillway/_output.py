"""Holds a processor's rows against `outputSchema`."""

import reprlib
from collections.abc import Mapping
from typing import Any

from rillway._codec import Codec, Misfit, RowCodec, by_name
from rillway.row import row_class
from rillway.types import ArrayType, MapType, StructType


class Output:
    def __init__(self, schema: StructType) -> None:
        self.names = tuple(schema.names)
        self.codecs = [Codec(field.dataType, prints=False) for field in schema]
        self._row_codec = RowCodec(schema, prints=False)
        nested = (ArrayType, MapType, StructType)
        self._mutable = [
            at for at, field in enumerate(schema) if isinstance(field.dataType, nested)
        ]
        self._ready_class = None if self._mutable else row_class(self.names)

    def fit(self, row: Any) -> tuple[Any, ...]:
        """The columns in order, with a copy of each that the processor could still change."""
        if type(row) is self._ready_class:
            return row
        try:
            values = list(self._in_order(row))
        except Misfit as misfit:
            raise unfit(misfit) from None
        for place in self._mutable:
            values[place] = self.copy(place, values[place])
        return tuple(values)

    def encode_all(self, fitted: list[tuple[Any, ...]]) -> list[bytes]:
        try:
            return list(map(self._row_codec.write, map(tuple, fitted)))
        except Misfit as misfit:
            raise unfit(misfit) from None

    def copy(self, place: int, value: Any) -> Any:
        try:
            return self.codecs[place].copy(value)
        except Misfit as misfit:
            raise unfit(misfit.within(self.names[place])) from None

    def _in_order(self, row: Any) -> tuple[Any, ...]:
        if isinstance(row, tuple):
            if names := getattr(row, "__fields__", None) or getattr(row, "_fields", None):
                return by_name(dict(zip(names, row, strict=True)), self.names)
            if len(row) == len(self.names):
                return row
        if isinstance(row, Mapping):
            return by_name(row, self.names)
        shown = f"the {type(row).__name__} {reprlib.repr(row)}"
        raise Misfit(f"{shown} is not a Row, a dict or a tuple of {', '.join(self.names)}")


def unfit(misfit: Misfit) -> TypeError:
    return TypeError(f"a row does not fit `outputSchema`. {misfit}")
