"""Sentences and their translations: a table, or files whose lines are aligned."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from storage.errors import InputError
from storage.readers import labels, text
from storage.readers.files import TABLES, endings, lines_of, read_text
from storage.readers.folders import Member
from storage.readers.names import SPLITS, columns_for, key
from storage.readers.options import ReadOptions
from storage.readers.table import Table, count, from_frame, listing

COLUMNS = ["source", "target", "split"]
_LANGUAGES = (
    "ar arabic bg bulgarian bn cs czech da danish de german el greek en english es spanish et fa fi fr "
    "french he hebrew hi hindi hr hu hungarian it italian ja japanese ko korean lt lv nl dutch pl polish pt "
    "portuguese ro romanian ru russian sk sl sr sv swedish sw ta th tr turkish uk ukrainian ur vi zh chinese"
)
LANGUAGES = set(_LANGUAGES.split())


def recognises(table: Table) -> bool:
    columns = table.frame.columns
    named = all(columns_for(role, columns) for role in ("source", "target"))
    return not columns_for("text", columns) and (named or sum(key(one) in LANGUAGES for one in columns) > 1)


def find_columns(table: Table, options: ReadOptions) -> dict[str, str | None]:
    """Where the names do not say which is the source, it is the first of two."""
    source, target = table.find("source", options.source_column), table.find("target", options.target_column)
    split = labels.find_split(table, options)
    known = {"id", *(key(name or "") for name in (source, target, split, options.id, options.group))}
    left = [column for column in table.frame if key(column) not in known]
    left = [column for column in left if key(column) in LANGUAGES] or left
    if not (source and target):
        if len(left) != (source, target).count(None) or not all(re.fullmatch(r"[\w-]+", one) for one in left):
            raise table.lacks("target" if source else "source")
        source, target = source or left.pop(0), target or left.pop(0)
        table.note(f"translates {source!r} into {target!r}; --source-column chooses the other way.")
    if source == target:
        raise InputError(f"{table.name}: {source!r} cannot be both --source-column and --target-column.")
    return {"source": source, "target": target, "split": split}


def read_rows(table: Table, columns: dict[str, str], options: ReadOptions) -> pd.DataFrame:
    source, target = (text.read_documents(table, columns[role]).str.strip() for role in ("source", "target"))
    rows = labels.read_rows(table, columns, options)[["split"]]
    return rows.assign(source=source, target=target.mask(target == ""))


def finish(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    odd = {"no target": rows["target"].isna(), "an empty source": rows["source"] == ""}
    return rows, [f"Kept {count(own.sum(), 'row')} with {what}." for what, own in odd.items() if own.any()]


def aligned_tables(files: Sequence[Member], options: ReadOptions) -> list[Table]:
    """A table for each pair of files such as train.de and train.en. None if the files are something else."""
    if options.kind not in (None, "parallel") or any(endings(file.path)[1] in TABLES for file in files):
        return []
    pairs: dict[tuple[str, ...], dict[str, Member]] = defaultdict(dict)
    for file in files:
        words = [
            word for word in re.findall(r"[^\W_]+", "".join(endings(file.path)).lower()) if word != "txt"
        ]
        side = next((at for at in reversed(range(len(words))) if words[at] not in SPLITS), None)
        if side is not None:
            pairs[file.folder, *words[:side], *words[side + 1 :]][words[side]] = file
    sides = list(dict.fromkeys(side for pair in pairs.values() for side in pair))
    named = all(columns_for(role, sides) for role in ("source", "target"))
    unlike = len(files) == len(pairs) == 2
    if len(sides) != 2 or unlike or not (options.kind or named or set(sides) <= LANGUAGES):
        if not (options.kind and len(files) == 2):
            return []
        pairs, sides = {(): dict(zip(("first", "second"), files, strict=True))}, ["first", "second"]
    elif not (named or options.source_column or options.target_column) and any(file.found for file in files):
        raise InputError(
            f"{files[0].name} and its fellows hold {sides[0]!r} and {sides[1]!r}. "
            f"Say which to translate from, as in --source-column {sides[0]}."
        )
    return [_table(pair, sides, options) for pair in pairs.values()]


def _table(pair: dict[str, Member], sides: list[str], options: ReadOptions) -> Table:
    first = next(iter(pair.values()))
    if len(pair) < 2:
        raise InputError(f"{first.name} has no fellow. Give a file for each of {listing(sides)}.")
    texts = {side: read_text(pair[side].name, pair[side].path, options) for side in sides}
    lines = {side: list(lines_of(pair[side].name, texts[side])) for side in sides}
    longest = max(len(list(lines_of(first.name, own.rstrip()))) for own in texts.values())
    if any(len(own) < longest for own in lines.values()):
        counts = " and ".join(f"{pair[side].name} has {count(len(lines[side]), 'line')}" for side in sides)
        raise InputError(f"{counts}. Aligned files need a line in each for every sentence.")
    table = from_frame(
        first.name, pd.DataFrame({side: own[:longest] for side, own in lines.items()}, dtype="str")
    )
    table.frame = table.frame[table.words(sides[0]).notna() | table.words(sides[1]).notna()]
    table.split, table.kind = first.split, "parallel"
    return table
