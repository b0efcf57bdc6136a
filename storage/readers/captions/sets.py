"""Whether some sources are images with captions, and if so, their table."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from storage.errors import InputError
from storage.readers.boxes.annotation import File, Shelf
from storage.readers.captions.files import read_captions
from storage.readers.files import TABLES
from storage.readers.images.contents import Contents
from storage.readers.locations import Place
from storage.readers.names import key, split_named
from storage.readers.options import ReadOptions
from storage.readers.table import Table, from_frame

MOST_FILES = 50  # that may hold captions; beyond it they are one for each image, and something else


def caption_table(sources: list[Contents], options: ReadOptions) -> Table | None:
    if options.kind != "captions" and (options.kind or options.label_column or options.text_column):
        return None
    shelf = Shelf(sources, options)
    files = [file for file in shelf.files(".txt", ".token", *TABLES) if not _is_aside(file)]
    found = {file: read_captions(shelf, file) for file in (files if len(files) <= MOST_FILES else ())}
    frames = {file: rows for file, rows in found.items() if rows is not None}
    alone = not shelf.images
    if frames and alone:
        shelf = Shelf(list(_beside(sources)), options)
    placed = [_placed(shelf, file, rows) for file, rows in frames.items()]
    if not any(map(len, placed)):
        if options.kind or frames:
            lack = "no image that its captions name" if frames else "no captions"
            raise InputError(
                f"{sources[0].place.name if sources else 'The source'} has {lack}. Give images with Flickr's "
                "caption files, COCO JSON, or a table with the columns image and caption."
            )
        return None

    for file in shelf.files(".txt"):  # such as Flickr_8k.devImages.txt
        if split := split_named(file.path.stem.lower().removesuffix("images")):
            shelf.assign(file, split)
    rows = _by_image(shelf, pd.concat(placed, ignore_index=True))
    bare = [one for one in shelf.images if not alone and one.path not in rows.index]
    rows = pd.concat(
        [rows, pd.DataFrame({"file": [one.file for one in bare]}, [one.path for one in bare], dtype="str")]
    )
    rows = rows.sort_values("file", kind="stable")
    if rows["split"].nunique() < 2 or "train" not in set(
        rows["split"]
    ):  # a lone train file has still to be split
        rows["split"] = None
    table = from_frame(sources[0].place.name, rows.astype("str").reset_index(drop=True))
    table.images = table.frame[["file"]].assign(path=rows.index)
    table.kind, table.notes = "captions", shelf.notes
    return table


def _is_aside(file: File) -> bool:
    """Flickr8k also ships its captions as lemmas, ratings of them, and lists of images."""
    name = file.path.name.lower()
    return "lemma" in name or name.endswith(("annotations.txt", "images.txt", "readme.txt"))


def _beside(sources: list[Contents]) -> Iterator[Contents]:
    """The images around a file of captions that came without any."""
    for source in sources:
        if not (source.folder or source.place.copied):
            root = source.root.resolve()
            root = root.parent if root.name.lower() == "annotations" else root
            yield Contents(Place(str(root), root))


def _placed(shelf: Shelf, file: File, rows: pd.DataFrame) -> pd.DataFrame:
    """With the `path` of each caption's image."""
    rows = rows.assign(caption=rows["caption"].str.strip()).query("caption.notna() and caption != ''")
    images = {name: shelf.image(name, file) for name in rows["file"].unique()}
    shelf.tell(
        "image", "Skipped the captions of {} with no file", [name for name in images if not images[name]]
    )
    rows = rows.loc[[bool(images[name]) for name in rows["file"]]]
    own = [image for name in rows["file"] if (image := images[name])]
    named = split_named(file.path.stem)
    splits = rows["split"] if "split" in rows else pd.Series(index=rows.index, dtype="str")
    return rows.assign(
        path=[one.path for one in own],
        file=[one.file for one in own],
        split=splits.astype("str").fillna(named or splits),
    )


def _by_image(shelf: Shelf, rows: pd.DataFrame) -> pd.DataFrame:
    """By path. A further column is kept if it has one value for each image."""
    groups = rows.groupby("path", sort=False)
    torn = groups["split"].nunique() > 1
    shelf.tell(
        "image", "Took the first split of {} whose captions are in several", list(map(str, torn.index[torn]))
    )
    others = [
        name
        for name in rows.columns.drop(["path", "file", "caption", "split"])
        if key(name) != "commentnumber"
    ]
    varied = [name for name in others if (groups[name].nunique() > 1).any()]
    shelf.tell("column", "Left out {} with several values for one image", varied)
    images = groups[["file", "split", *(name for name in others if name not in varied)]].first()
    images["captions"] = groups["caption"].agg(lambda own: json.dumps(list(own), ensure_ascii=False))
    given = [
        shelf.splits.get(path) or next(filter(None, map(split_named, Path(file).parent.parts[::-1])), None)
        for path, file in images["file"].items()
    ]
    return images.assign(
        split=images["split"].astype("str").fillna(pd.Series(given, images.index, dtype="str"))
    )
