"""Times, ratios and peak memory.

python -m benchmarks.speed [DATA] [--parts cells,aggnn,workers,scale,large,busy] [--device cuda]

  cells    RAU and AM-LSTM beside nn.GRU and nn.LSTM. It needs no data.
  aggnn    An epoch on Ohsumed, beside the same model on dense matrices.
  workers  Graph building on two Dask workers, beside one.
  scale    Ingest, prepare and predict at ten times the rows.
  large    A million documents, and 500 tickers for 20 years, from ingest to report.
  busy     Whole runs on a GPU, and the share of their time for which it is busy.

The first two need only PyTorch and PyTorch Geometric. DATA holds text/, prices/ and images/.
"""

import argparse
from importlib import import_module
from pathlib import Path

PARTS = ("cells", "aggnn", "workers", "scale", "large", "busy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--parts", help="by default the first three, or without DATA the first")
    parser.add_argument("--device", help="by default a GPU, if there is one")
    parser.add_argument("--only", default="text,prices,images", help="kinds of data, for scale and large")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for large")
    given = parser.parse_args()
    parts = given.parts.split(",") if given.parts else PARTS[: 3 if given.folder else 1]
    if not set(parts) <= set(PARTS if given.folder else PARTS[:1]):
        parser.error(f"Choose parts from {', '.join(PARTS)}. All but the first need DATA.")
    for part in parts:
        import_module(f"benchmarks.speed.{part}").main(given)


if __name__ == "__main__":
    main()
