"""Zeroing the pages that hold the events, as sqlite.org/fileformat.html lays them out."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_INTERIOR, _LEAF = 5, 13


class Page(NamedTuple):
    offset: int
    content: bytes
    last_seq: int | None
    """None for the newest page, which the next event is written to."""


def destroy_owed_page(database: Path) -> range:
    """Zero the page that the channel furthest behind must read next, and give its seqs.

    The newest page is spared. The service must not be running.
    """
    with contextlib.closing(sqlite3.connect(database)) as connection:
        (cursor,) = connection.execute("SELECT min(cursor) FROM channels").fetchone()
    pages = _pages(database)[:-1]
    firsts = [1, *((page.last_seq or 0) + 1 for page in pages)]
    sound = [(p, range(a, b)) for p, a, b in zip(pages, firsts, firsts[1:], strict=False)]
    sound = [(page, seqs) for page, seqs in sound if page.content[0] == _LEAF]
    if not sound:
        return range(0)
    page, seqs = next((pair for pair in sound if pair[1].stop > cursor + 1), sound[-1])
    _write(database, page.offset, bytes(len(page.content)))
    return seqs


@contextlib.contextmanager
def newest_page_zeroed(database: Path) -> Iterator[bool]:
    """Zero it under a running service, and put it back. False if a write got in between."""
    page, zeros = (newest := _pages(database)[-1]), bytes(len(newest.content))
    with database.open("r+b", buffering=0) as file:
        log = database.with_name(f"{database.name}-wal")
        if log.stat().st_size:
            yield False
            return
        _write(database, page.offset, zeros)
        try:
            yield not log.stat().st_size
        finally:
            file.seek(page.offset)
            if file.read(len(zeros)) == zeros:
                file.seek(page.offset)
                file.write(page.content)


def _pages(database: Path) -> list[Page]:
    """The table's leaves in order, after moving the write-ahead log into the file."""
    with contextlib.closing(sqlite3.connect(database)) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'events'"
        (root,) = connection.execute(query).fetchone()
        (size,) = connection.execute("PRAGMA page_size").fetchone()
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    data = database.read_bytes()

    def leaves(number: int, last_seq: int | None) -> Iterator[Page]:
        page = data[(number - 1) * size : number * size]
        if page[0] != _INTERIOR:
            yield Page((number - 1) * size, page, last_seq)
            return
        for index in range(int.from_bytes(page[3:5])):
            cell = int.from_bytes(page[12 + 2 * index : 14 + 2 * index])
            yield from leaves(int.from_bytes(page[cell : cell + 4]), _varint(page[cell + 4 :]))
        yield from leaves(int.from_bytes(page[8:12]), last_seq)

    return list(leaves(root, None))


def _varint(data: bytes) -> int:
    value = 0
    for byte in data:
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            break
    return value


def _write(database: Path, offset: int, content: bytes) -> None:
    with database.open("r+b") as file:
        file.seek(offset)
        file.write(content)
