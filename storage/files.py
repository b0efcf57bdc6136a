"""Files that appear whole or not at all, on a disk or in a bucket."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from storage import s3

DRAFT = ".part"


@dataclass(frozen=True)
class File:
    path: Path
    size: int
    written: datetime


def write_whole(path: Path, content: bytes) -> None:
    """When this returns, the file and its name have reached the disk."""
    with full_disk_named(path):
        if s3.holds(path):
            s3.write(path, content)
            return
        make_folder(path.parent)
        draft = path.with_name(f".{uuid.uuid4().hex}{DRAFT}")
        try:
            draft.write_bytes(content)
            sync(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        sync(path.parent)


def write_changed(path: Path, content: bytes) -> None:
    """`write_whole`, unless the file already says the same."""
    if not path.is_file() or path.read_bytes() != content:
        write_whole(path, content)


def make_folder(path: Path) -> None:
    if not s3.holds(path) and not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync(path.parent)


def sync(*paths: Path) -> None:
    """Wait for files or folders to reach the disk."""
    for path in paths:
        if not s3.holds(path):
            handle = os.open(path, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)


def touch(path: Path) -> None:
    """Make a file count as written now."""
    (s3.touch if s3.holds(path) else os.utime)(path)


def remove(path: Path) -> None:
    if s3.holds(path):
        s3.remove(path)
    else:
        path.unlink(missing_ok=True)


def look_at(path: Path) -> File:
    status = path.stat()
    return File(path, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC))


def files_under(folder: Path) -> list[File]:
    """Every file below a folder, in order of name. Links to folders are not followed."""
    found = []
    if s3.holds(folder):
        found = [File(*facts) for facts in s3.files_under(folder)]
    else:
        for parent, _, names in os.walk(folder):
            for name in names:
                with suppress(FileNotFoundError):  # a writer's draft, since renamed
                    found.append(look_at(Path(parent, name)))
    return sorted(found, key=lambda file: str(file.path))


@contextmanager
def full_disk_named(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        codes = (errno.ENOSPC, errno.EDQUOT)  # deltalake gives only the system's words for them
        if not any(os.strerror(code) in str(error) for code in codes):
            raise
        raise OSError(
            f"The disk is full: cannot write in {path.parent}. The store keeps whatever was finished. "
            "Free some space, for instance with `vigil gc`, and run the command again."
        ) from error
