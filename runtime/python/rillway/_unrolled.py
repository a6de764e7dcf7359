"""Writes a function for each schema that encodes or decodes a row with no loop.

The commonest values are handled in place, and the rest by their column's own function. A call for
each value would be most of what a processor costs. Only numbers are put into the source.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rillway import types
from rillway.types import DataType


class _Shortcut(NamedTuple):
    """Expressions over `value`, or over `data` and the place `at` in it."""

    layout: str
    can_write: str
    written: str
    can_read: str
    read: str
    size: str


def _whole(layout: str) -> _Shortcut:
    width = struct.calcsize(">" + layout)
    bias = 1 << (8 * width - 1)
    return _Shortcut(
        layout,
        can_write=f"type(value) is int and {-bias} <= value < {bias}",
        written=f"pack_{layout}(1, value + {bias})",
        can_read="data[at] == 1",
        read=f"unpack_{layout}(data, at)[1] - {bias}",
        size=str(width + 1),
    )


_SHORTCUTS: dict[type[DataType], _Shortcut] = {
    types.ByteType: _whole("B"),
    types.ShortType: _whole("H"),
    types.IntegerType: _whole("I"),
    types.LongType: _whole("Q"),
    types.DoubleType: _Shortcut(
        "d",
        can_write="type(value) is float",
        written="pack_d(1, -value)",
        can_read="data[at] == 1",
        read="-unpack_d(data, at)[1]",
        size="9",
    ),
    types.StringType: _Shortcut(
        "B",
        can_write="type(value) is str and len(value) < 128 and value.isascii()",
        written="pack_B(1, len(value)) + value.encode()",
        can_read="data[at] == 1 and (size := data[at + 1] + 2) < 130",
        read="data[at + 2 : at + size].decode()",
        size="size",
    ),
}
_LAYOUTS = {
    f"{verb}_{own.layout}": getattr(struct.Struct(">B" + own.layout), method)
    for own in _SHORTCUTS.values()
    for verb, method in [("pack", "pack"), ("unpack", "unpack_from")]
}

# Is told the place of a column that has failed, and may raise a better error.
Blame = Callable[[int, Exception], None]


def writer(
    columns: Sequence[DataType], encoders: Sequence[Any], blame: Blame
) -> Callable[[Sequence[Any]], bytes]:
    lines = []
    for n, column in enumerate(columns):
        general = f"general[place := {n}](value)"
        if own := _SHORTCUTS.get(type(column)):
            general = f"{own.written} if {own.can_write} else {general}"
        lines += [f"value = row[{n}]", f"v{n} = {general}"]
    return _function("row", [*lines, f"return b''.join({_all(columns)})"], encoders, blame)


def reader(
    columns: Sequence[DataType], decoders: Sequence[Any], blame: Blame
) -> Callable[[bytes, int], tuple[tuple[Any, ...], int]]:
    """Its function also gives the place after the row."""
    lines = []
    for n, column in enumerate(columns):
        general = f"v{n}, at = general[place := {n}](data, at)"
        if own := _SHORTCUTS.get(type(column)):
            lines += [f"if {own.can_read}: v{n} = {own.read}; at += {own.size}", f"else: {general}"]
        else:
            lines.append(general)
    return _function("data, at", [*lines, f"return {_all(columns)}, at"], decoders, blame)


def _all(columns: Sequence[DataType]) -> str:
    return f"({''.join(f'v{n}, ' for n in range(len(columns)))})"


def _function(
    parameters: str, lines: list[str], general: Sequence[Any], blame: Blame
) -> Callable[..., Any]:
    source = [
        f"def unrolled({parameters}):",
        "  place = 0",
        "  try:",
        *(f"    {line}" for line in lines),
        "  except Exception as error:",
        "    blame(place, error)",
        "    raise",
    ]
    scope = {**_LAYOUTS, "general": general, "blame": blame}
    exec(compile("\n".join(source), "<rillway/_unrolled.py>", "exec"), scope)
    made: Callable[..., Any] = scope["unrolled"]
    return made
