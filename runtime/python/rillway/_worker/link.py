"""The socket to the engine. runtime/python/src/frame.rs describes what passes over it."""

import json
import os
import socket
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from time import monotonic
from typing import Any

from rillway._visit import Note

Json = dict[str, Any]

_FRAME = struct.Struct("<QQQ")
_NOTE = struct.Struct("<BIIII")
_JSON = json.JSONDecoder()
_SMALL_BYTES = 4096
_PULSE_SECONDS = 0.2


class Closed(BaseException):
    """The engine has no more work."""


@dataclass(slots=True)
class Message:
    head: Json
    packed_notes: bytes
    # An Arrow stream, packed rows, or nothing.
    rows: memoryview

    def notes(self) -> Iterator[Note]:
        data, at, end = self.packed_notes, 0, len(self.packed_notes)
        unpack, size = _NOTE.unpack_from, _NOTE.size
        while at < end:
            kind, variable, visit, item_length, value_length = unpack(data, at)
            start = at + size
            middle = start + item_length
            at = middle + value_length
            yield kind, variable, visit, data[start:middle], data[middle:at]


class Link:
    def __init__(self) -> None:
        self.socket = socket.socket(fileno=os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self.last_sent = monotonic()

    def receive(self) -> Message:
        head, notes, rows = _FRAME.unpack(self._read(_FRAME.size))
        # The rows get a buffer of their own, which Arrow needs aligned. Only a few are copied.
        is_small, front_length = rows < _SMALL_BYTES, head + notes
        front = self._read(front_length + rows * is_small)
        body = front[front_length:] if is_small else self._read(rows)
        return Message(
            _JSON.raw_decode(front[:head].decode())[0], front[head:front_length], memoryview(body)
        )

    def send(self, head: Json | None = None, notes: Iterable[Note] = (), rows: Any = b"") -> None:
        text = json.dumps(head).encode() if head else b""
        pack = _NOTE.pack
        packed = b"".join(
            [
                pack(kind, variable, visit, len(item), len(value)) + item + value
                for kind, variable, visit, item, value in notes
            ]
        )
        try:
            sizes = _FRAME.pack(len(text), len(packed), len(rows))
            self.socket.sendall(b"".join((sizes, text, packed, rows)))
        except OSError:
            raise Closed from None
        self.last_sent = monotonic()

    def pulse(self) -> None:
        """Follows each of many calls, so that only one long call makes the worker look stuck."""
        if monotonic() - self.last_sent > _PULSE_SECONDS:
            self.send({"pulse": True})

    def _read(self, length: int) -> bytes:
        data = b""
        while len(data) < length:
            try:
                part = self.socket.recv(length - len(data), socket.MSG_WAITALL)
            except OSError:
                part = b""
            if not part:
                raise Closed
            data += part
        return data
