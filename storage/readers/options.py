"""What a user may say about a source. Standard library only: the command line imports this at start-up."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is the flag of the same name. Whatever is left out is inferred."""

    kind: str | None = None  # one of `storage.schemas.KINDS`
    text_column: str | None = None
    image_column: str | None = None
    aspect_column: str | None = None
    source_column: str | None = None  # of translations; or the ending of their aligned files
    target_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None  # "none" ignores the splits that the sources give
    class_depth: str | None = None  # how many levels of folders make up an image's class
    date_column: str | None = None
    ticker_column: str | None = None
    close_column: str | None = None
    id: str | None = None  # the column that identifies a row
    group: str | None = None  # the column whose equal values stay in one split
    ticker: str | None = None  # names the series of a file that has no ticker column
    encoding: str | None = None
    date_format: str | None = None  # as for strptime
    separator: str | None = None
    decimal: str | None = None  # "." or ","
    sheet: str | None = None
    since: str | None = None  # YYYY-MM-DD: the first day to fetch from Yahoo for a new ticker
