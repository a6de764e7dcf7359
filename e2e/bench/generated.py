"""What the generators of input share."""

import os
import shutil
from hashlib import sha256
from pathlib import Path

_FIRST_MTIME = 1_700_000_000


def fresh_marker(home: Path, *generator: str | Path) -> Path:
    """The file that this version of a generator writes last. Without it, `home` is deleted."""
    code = b"".join(Path(source).read_bytes() for source in (*generator, __file__))
    marker = home / f"made-{sha256(code).hexdigest()[:12]}"
    if home.exists() and not marker.exists():
        shutil.rmtree(home)
    return marker


def stamp(path: Path, number: int) -> None:
    """A file source takes files in the order of their modification times."""
    os.utime(path, (_FIRST_MTIME + number, _FIRST_MTIME + number))
