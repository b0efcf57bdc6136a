"""The commands that take things out of a store."""

from typing import Annotated

from typer import Option, Typer

from flows.cli import options as o
from flows.cli import printing
from flows.cli.printing import Result
from flows.cli.running import run


def register(app: Typer) -> None:
    export = Typer(
        no_args_is_help=True,
        help="Take rows or a model out of the store.",
        epilog="Example: vigil export model species --out species.onnx",
    )
    export.command(epilog="Example: vigil export dataset tickets@2 --out tickets.parquet")(dataset)
    export.command(epilog="Example: vigil export model routing --out routing-model/")(model)
    app.add_typer(export, name="export")


def dataset(
    name: o.Dataset,
    out: o.Out = None,
    form: Annotated[
        str | None,
        Option(
            "--format", metavar="FORMAT", help="Boxes: voc, yolo or coco, with --out a folder or .zip file."
        ),
    ] = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Write a dataset's rows as they are stored."""
    given = {"out": out, "format": form, "store": store}
    run("flows.steps.export:export_dataset", name, **given, as_json=as_json, printer=printing.rows(out))


def model(
    job: o.Job,
    out: Annotated[str, Option("--out", metavar="PATH", help="A .onnx file, or else a new folder.")],
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Write a version as ONNX, or as a folder that predicts without the store."""
    run("flows.steps.export:export_model", job, out=out, store=store, as_json=as_json, printer=_exported)


def _exported(result: Result) -> None:
    print(f"Wrote {result['job']}@{result['version']} to {result['path']}")
    if result["format"] == "onnx":
        print(f"ONNX Runtime agrees with PyTorch to {result['difference']:.1g} of the outputs' size.")
        print(f"Its inputs, outputs and preprocessing are described in {result['description']}")
    else:
        print("Give that folder to `vigil predict`, `vigil forecast` or `vigil.load` in place of a job.")
