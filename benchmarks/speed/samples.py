"""Data of any size, made from real data."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

SWAPPED = 0.15  # of a copy's words, which are replaced so that no two documents are the same


def documents(source: Path, count: int, path: Path) -> Path:
    rows, random = pd.read_csv(source, usecols=["text", "label"]), np.random.default_rng(0)
    words = rows["text"].str.split().to_numpy()
    every = np.concatenate(words).astype(object)

    def varied(own: list[str]) -> str:
        others = every[random.integers(len(every), size=len(own))]
        return " ".join(np.where(random.random(len(own)) < SWAPPED, others, own))

    places = np.resize(random.permutation(len(rows)), count)
    rows.iloc[places].assign(text=[varied(words[at]) for at in places]).to_csv(path, index=False)
    return path


def tickers(source: Path, count: int, path: Path) -> Path:
    """Those beyond the source's own are its tickers under new names."""
    held = [bars for _, bars in pd.read_parquet(source).groupby("ticker", observed=True)]
    pd.concat(held[at % len(held)].assign(ticker=f"T{at}") for at in range(count)).to_parquet(
        path, index=False
    )
    return path


def images(source: Path, count: int, folder: Path) -> Path:
    """From an archive with a folder for each class."""
    with ZipFile(source) as archive:
        names = [name for name in archive.namelist() if name.lower().endswith(".jpg")]
        for at, name in enumerate(np.random.default_rng(0).permutation(names)[:count]):
            (own := folder / Path(name).parent.name).mkdir(parents=True, exist_ok=True)
            (own / f"{at}.jpg").write_bytes(archive.read(name))
    return folder
