"""A dataset of boxes, written out with its images as Pascal VOC, YOLO or COCO."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from uuid import uuid4
from xml.etree import ElementTree

import pandas as pd

from storage.boxes import DECIMALS, Box, from_cell
from storage.errors import InputError, unknown
from storage.readers.images.pixels import ENDINGS

Files = Iterator[tuple[str, str | bytes]]  # paths below the set's folder, and their content
USUAL = {"train": "train", "valid": "val", "test": "test"}  # what all three formats call the splits


class Image(NamedTuple):
    name: str
    split: str
    width: int
    height: int
    boxes: list[Box]


def write_boxes(rows: pd.DataFrame, read: Callable[[str], bytes], form: str, out: Path) -> None:
    """Write the whole set, to a new folder or a .zip file, or nothing. `read` gives a blob."""
    if form.lower() not in FORMATS:
        raise unknown("--format", form, FORMATS)
    folder, annotate = FORMATS[form.lower()]
    out = out.expanduser().resolve()
    zipped = out.suffix.lower() == ".zip"
    if not zipped and out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Give --out a new folder, or a .zip file.")
    if not os.access(out.parent, os.W_OK):
        raise InputError(
            f"Cannot write {out}: the folder {out.parent} is missing or read-only. Choose another."
        )
    draft, images = out.with_name(f".{uuid4().hex}.tmp"), []

    def write(name: str, content: str | bytes) -> None:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(content.encode() if isinstance(content, str) else content)

    try:
        for row, name in zip(rows.itertuples(), distinct_names(rows["file"]), strict=True):
            if labelled := pd.notna(row.boxes):
                images.append(Image(name, USUAL[row.split], row.width, row.height, from_cell(row.boxes)))
            write(f"{folder.format(USUAL[row.split]) if labelled else 'unlabelled'}/{name}", read(row.image))
        for name, content in annotate(images, sorted({box.label for one in images for box in one.boxes})):
            write(name, content)
        (Path(shutil.make_archive(str(draft), "zip", draft)) if zipped else draft).replace(out)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        Path(f"{draft}.zip").unlink(missing_ok=True)


def distinct_names(files: Sequence[str]) -> list[str]:
    """The files' own names, numbered where two would differ only in folder, ending or letter case."""
    taken, names = set(), []
    for path in map(PureWindowsPath, files):
        own = stem = path.stem.lstrip(".")[-100:] or "image"
        again = 1
        while stem.casefold() in taken:
            stem = f"{own}-{(again := again + 1)}"
        taken.add(stem.casefold())
        names.append(stem + (path.suffix if path.suffix.lower() in ENDINGS else ".png"))
    return names


def _voc(images: list[Image], classes: list[str]) -> Files:
    def element(tag: str, content: object) -> ElementTree.Element:
        made = ElementTree.Element(tag)
        if isinstance(content, dict):
            made.extend(map(element, content, content.values()))
        else:
            made.text = str(content).removesuffix(".0") if isinstance(content, float) else str(content)
        return made

    for image in images:
        size = {"width": image.width, "height": image.height, "depth": 3}
        root = element("annotation", {"filename": image.name, "size": size})
        for box in image.boxes:
            edges = dict(zip(Box._fields[1:], box[1:], strict=True))
            root.append(element("object", {"name": box.label, "difficult": 0, "bndbox": edges}))
        ElementTree.indent(root)
        yield f"Annotations/{Path(image.name).stem}.xml", ElementTree.tostring(root, "unicode")
    for split, own in _by_split(images).items():
        yield f"ImageSets/Main/{split}.txt", "".join(f"{Path(image.name).stem}\n" for image in own)


def _yolo(images: list[Image], classes: list[str]) -> Files:
    import yaml

    for image in images:
        lines = []
        for box in image.boxes:
            label, left, top, right, bottom = box.scaled(1 / image.width, 1 / image.height)
            shares = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
            lines.append(f"{classes.index(label)} {' '.join(f'{share:.8f}' for share in shares)}\n")
        yield f"labels/{image.split}/{Path(image.name).stem}.txt", "".join(lines)
    project = {
        **{split: f"images/{split}" for split in _by_split(images)},
        "nc": len(classes),
        "names": classes,
    }
    yield "data.yaml", yaml.safe_dump(project, allow_unicode=True, sort_keys=False)


def _coco(images: list[Image], classes: list[str]) -> Files:
    for split, own in _by_split(images).items():
        listed = [
            {"id": at, "file_name": image.name, "width": image.width, "height": image.height}
            for at, image in enumerate(own, 1)
        ]
        document = {"info": {}, "images": listed, **coco_objects([image.boxes for image in own], classes)}
        yield f"annotations/instances_{split}.json", json.dumps(document)


def coco_objects(boxes: Sequence[Sequence[Box]], classes: Sequence[str]) -> dict[str, list[dict]]:
    """COCO's `categories` and `annotations`, given each image's boxes. Every id counts from 1."""
    ids, annotations = {name: at for at, name in enumerate(classes, 1)}, []
    flat = ((image, box) for image, own in enumerate(boxes, 1) for box in own)
    for at, (image, box) in enumerate(flat, 1):
        width, height = round(box.xmax - box.xmin, DECIMALS), round(box.ymax - box.ymin, DECIMALS)
        place = {"bbox": [box.xmin, box.ymin, width, height], "area": width * height, "iscrowd": 0}
        annotations.append({"id": at, "image_id": image, "category_id": ids[box.label], **place})
    return {"categories": [{"id": at, "name": name} for name, at in ids.items()], "annotations": annotations}


def _by_split(images: list[Image]) -> dict[str, list[Image]]:
    return {split: own for split in USUAL.values() if (own := [one for one in images if one.split == split])}


# Each format's folder of images, and the writer of its annotations.
FORMATS = {"voc": ("JPEGImages", _voc), "yolo": ("images/{}", _yolo), "coco": ("{}", _coco)}
