"""The catalog: the one table whose commits make things exist."""

from collections.abc import Sequence
from pathlib import Path

from storage.records import Entry, Event
from storage.tables import Table


class Catalog:
    """A snapshot of every entry, oldest first."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.refresh()

    def refresh(self) -> None:
        self._table = Table(self.root, "catalog")
        rows = sorted(self._table.read().to_pylist(), key=lambda row: row["sequence"])
        self._entries = [Entry.from_row(row) for row in rows]

    def entries(self, event: Event, name: str | None = None) -> list[Entry]:
        return [entry for entry in self._entries if entry.event == event and name in (None, entry.name)]

    def latest(self, event: Event, name: str) -> Entry | None:
        return next(reversed(self.entries(event, name)), None)

    def with_key(self, like: Entry) -> Entry | None:
        """The entry for the same work as `like`, if it has been done."""
        return next((entry for entry in self.entries(like.event, like.name) if entry.key == like.key), None)

    def names(self, event: Event) -> list[str]:
        return sorted({entry.name for entry in self.entries(event)})

    def next_number(self, event: Event, name: str) -> int:
        return len(self.entries(event, name)) + 1

    def commit(self, entries: Sequence[Entry]) -> bool:
        """Add all the entries in one step, or none.

        It fails if, since the snapshot, a rival has added an entry under one of the same names: the
        caller decided on stale facts and must decide again. Either way the snapshot is now current.
        """
        names = {entry.name for entry in entries}
        while True:
            seen = len(self._entries)
            rows = [{**entry.to_row(), "sequence": seen + at} for at, entry in enumerate(entries)]
            done = self._table.append_if_unchanged(rows)
            self.refresh()
            if done or any(entry.name in names for entry in self._entries[seen:]):
                return done
