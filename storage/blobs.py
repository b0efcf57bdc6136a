"""Immutable files named by their SHA-256, and the cache of prepared features."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from storage.files import write_whole

Arrays = dict[str, np.ndarray]


def pack(value: Any) -> np.ndarray:
    """JSON as an array of bytes, so that a vocabulary can lie in a safetensors file beside its weights."""
    return np.frombuffer(json.dumps(value, sort_keys=True).encode(), np.uint8)


def unpack(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def key_of(value: Any) -> str:
    """A name for a JSON value."""
    return hashlib.sha256(pack(value).tobytes()).hexdigest()


def _safetensors(arrays: Arrays) -> bytes:
    # No metadata: safetensors writes it in random order, which would change the hash.
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def digest_of(arrays: Arrays) -> str:
    """The name that these arrays have as a blob."""
    return hashlib.sha256(_safetensors(arrays)).hexdigest()


class Blobs:
    def __init__(self, root: Path) -> None:
        self.root = root

    def put(self, arrays: Arrays) -> str:
        content = _safetensors(arrays)
        digest = hashlib.sha256(content).hexdigest()
        if self.path(digest).exists():
            self.path(digest).touch()  # it is in use again, however old it is
        else:
            write_whole(self.path(digest), content)
        return digest

    def get(self, digest: str) -> Arrays:
        content = self.path(digest).read_bytes()
        if hashlib.sha256(content).hexdigest() != digest:
            raise OSError(
                f"{self.path(digest)} is damaged. Restore it from a backup, or train the job again."
            )
        return safetensors.numpy.load(content)

    def by_role(self, digests: Mapping[str, str]) -> Mapping[str, Arrays]:
        """A version's blobs, each read only when it is asked for."""
        return _ByRole(self, digests)

    def path(self, digest: str) -> Path:
        return self.root / digest[:2] / digest


class _ByRole(Mapping[str, Arrays]):
    def __init__(self, blobs: Blobs, digests: Mapping[str, str]) -> None:
        self.blobs, self.digests = blobs, digests

    def __getitem__(self, role: str) -> Arrays:
        return self.blobs.get(self.digests[role])

    def __contains__(self, role: object) -> bool:
        return role in self.digests

    def __iter__(self) -> Iterator[str]:
        return iter(self.digests)

    def __len__(self) -> int:
        return len(self.digests)


class Cache:
    """Arrays kept under the data and settings that made them. Any of it can be deleted at any time.

    With no `root` it keeps nothing.
    """

    def __init__(self, root: Path | None = None) -> None:
        self.root = root

    def fetch(self, shelf: str, key: Any, make: Callable[[], Arrays]) -> Arrays:
        """The arrays on `shelf` under `key`, which is any JSON value. `make` gives them the first time."""
        if self.root is None:
            return make()
        path = self.root / shelf / f"{key_of(key)}.safetensors"
        try:
            return safetensors.numpy.load(path.read_bytes())
        except (FileNotFoundError, safetensors.SafetensorError):
            arrays = make()
        write_whole(path, _safetensors(arrays))
        return arrays
