"""Whether some sources are images with boxes, and if so, their table."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from storage.boxes import to_cell
from storage.errors import InputError
from storage.readers.boxes import coco, voc, yolo
from storage.readers.boxes.annotation import Annotation, File, Shelf
from storage.readers.boxes.placing import place
from storage.readers.images.contents import Contents, Found
from storage.readers.locations import Place
from storage.readers.names import split_named
from storage.readers.options import ReadOptions
from storage.readers.table import Table, from_frame

FORMATS = {"COCO": coco, "Pascal VOC": voc, "YOLO": yolo}
CLEAN = {"clean", "good", "ok", "normal", "background", "backgrounds", "negative", "negatives"}  # folders


def box_table(sources: list[Contents], options: ReadOptions) -> Table | None:
    if options.kind != "boxes" and (options.kind or options.label_column or options.image_column):
        return None
    beside = [] if any(source.images for source in sources) else list(_beside(sources, options))
    shelf = Shelf([*sources, *beside], options)
    annotations = _annotations(shelf) if shelf.images else {}
    if not annotations:
        if options.kind or beside:
            raise InputError(
                f"{sources[0].place.name if sources else 'The source'} has no "
                f"{'annotations for its images' if shelf.images else 'images'}. "
                "Give images with Pascal VOC XML, YOLO text files or COCO JSON, in one source or two."
            )
        return None

    boxes = place(shelf, annotations.values())
    cells = {path: to_cell(boxes.get(path, [])) for path in annotations}  # a broken image is skipped later
    if any(not source.folder and source.tables for source in sources) and beside:  # a JSON file chose them
        shelf.images = [image for image in shelf.images if image.path in cells]
    cells |= _unannotated(shelf, [image for image in shelf.images if image.path not in cells], set(cells))
    images = list({image.path: image for image in shelf.images}.values())
    folders = {source.root: split_named(source.root.name) for source in sources if source.folder}

    def split_of(image: Found) -> str | None:
        named = (split_named(part) for part in Path(image.file).parent.parts[::-1])
        given = (split for root, split in folders.items() if image.path.is_relative_to(root))
        own = annotations[image.path].split if image.path in annotations else None
        return shelf.splits.get(image.path) or own or next(filter(None, [*named, *given]), None)

    names = Counter(Path(image.file).name for image in images)
    rows = pd.DataFrame(
        {
            "file": [name if names[name := Path(one.file).name] == 1 else one.file for one in images],
            "boxes": [cells.get(image.path) for image in images],
            "split": list(map(split_of, images)),
        },
        dtype="str",
    )
    rows = rows.assign(path=[image.path for image in images]).sort_values("file", kind="stable")
    if rows["split"].nunique() < 2 or "train" not in set(
        rows["split"]
    ):  # a lone train/ has still to be split
        rows["split"] = None
    table = from_frame(sources[0].place.name, rows[["file", "boxes", "split"]].astype("str"))
    table.images, table.kind, table.notes = (
        rows[["file", "path"]].set_axis(table.frame.index),
        "boxes",
        shelf.notes,
    )
    return table


def _beside(sources: list[Contents], options: ReadOptions) -> Iterator[Contents]:
    """The images around a COCO file or a data.yaml that came without any, and the latter's annotations."""
    roots: dict[Path, tuple[str, ...]] = {}
    for source in sources:
        file, ending = File(source.place.name, source.place.path), source.place.path.suffix.lower()
        if source.folder or source.place.copied:
            continue
        if ending in (".yaml", ".yml") and yolo.project(Shelf([], options), file):
            roots[source.root] = (".txt",)
        elif ending == ".json" and coco.is_coco(file):
            apart = source.root.resolve().name.lower() == "annotations"
            roots[source.root.resolve().parent if apart else source.root] = ()
    for root, endings in roots.items():
        around = Contents(Place(str(root), root))
        around.files = [file for file in around.files if file.suffix.lower() in endings]
        yield around


def _annotations(shelf: Shelf) -> dict[Path, Annotation]:
    """By their images' paths. Where an image has several, the first stands."""
    found: dict[Path, Annotation] = {}
    for name, module in FORMATS.items():
        again = []
        for annotation in module.read(shelf):
            first = found.setdefault(annotation.image.path, annotation)
            first.split = first.split or annotation.split
            again += [annotation.name] * (first is not annotation)
        shelf.tell(f"{name} annotation", "Ignored {} of images that have another already", again)
    return found


def _unannotated(shelf: Shelf, images: list[Found], annotated: set[Path]) -> dict[Path, str]:
    """Labelling tools write no file for an image with no objects. A folder with none at all is unlabelled."""
    folders = {path.parent for path in annotated}
    clean = [one for one in images if one.path.parent in folders or one.path.parent.name.lower() in CLEAN]
    cells = {image.path: to_cell([]) for image in clean}
    shelf.tell("image", "Took {} with no annotation to hold no objects", [image.file for image in clean])
    rest = [image.file for image in images if image.path not in cells]
    shelf.tell("image", "Kept {} unlabelled, in folders with no annotations", rest)
    return cells
