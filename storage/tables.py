"""One append-only Delta table."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, WriterProperties, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError

from storage.schemas import TABLES

Filter = tuple[str, str, Any]  # column, operator, value

_KEEP_HISTORY = {  # by default Delta deletes history after a month
    "delta.enableExpiredLogCleanup": "false",
    "delta.logRetentionDuration": "interval 36500 days",
    "delta.deletedFileRetentionDuration": "interval 36500 days",
}
_LAYOUT = WriterProperties(compression="ZSTD", max_row_group_size=32_768)  # small enough to skip by filter


class Table:
    """The table as it stood when this object was made. It is created by its first write."""

    def __init__(self, root: Path, name: str) -> None:
        self.path, self.schema = root / name, TABLES[name]
        self._delta = DeltaTable(self.path) if any(self.path.glob("_delta_log/*.json")) else None

    def read(self, *filters: Filter, columns: list[str] | None = None) -> pa.Table:
        """The rows that pass every filter, in no set order."""
        schema = pa.schema(map(self.schema.field, columns)) if columns else self.schema
        if self._delta is None or any(value == [] for _, _, value in filters):
            return pa.Table.from_batches([], schema)
        rows = self._delta.to_pyarrow_table(columns=columns, filters=list(filters), engine="datafusion")
        return rows.cast(schema)

    def append(self, rows: pa.Table | list[dict[str, Any]]) -> None:
        """Add rows, whatever other writers do meanwhile."""
        while len(rows) and not self.append_if_unchanged(rows):
            self._delta = DeltaTable(self.path)

    def append_if_unchanged(self, rows: pa.Table | list[dict[str, Any]]) -> bool:
        """Compare and swap: add rows only if nobody has written since this object was made."""
        if isinstance(rows, list):
            rows = pa.Table.from_pylist(rows, self.schema)
        if self._delta is None:
            self._delta = self._create()
        try:
            write_deltalake(
                self._delta,
                rows.select(self.schema.names).cast(self.schema),
                mode="append",
                writer_properties=_LAYOUT,
                commit_properties=CommitProperties(max_commit_retries=0),
            )
        except CommitFailedError:
            if DeltaTable(self.path).version() == self._delta.version():
                raise  # no rival took the commit, so trying again would not help
            return False
        return True

    def _create(self) -> DeltaTable:
        with suppress(DeltaError):  # a rival got there first; any other cause fails again below
            only_first = CommitProperties(max_commit_retries=0)
            DeltaTable.create(
                self.path, self.schema, configuration=_KEEP_HISTORY, commit_properties=only_first
            )
        return DeltaTable(self.path, version=0)
