"""Writing a page and its JSON twin."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from flows.reports import charts, figures
from storage.files import write_changed
from storage.plain import plain


def write_page(template: str, content: dict[str, Any], path: Path) -> dict[str, str]:
    """The same content gives the same bytes, and leaves the files untouched."""
    content, twin = plain(content), path.with_suffix(".json")
    write_changed(path, _templates().get_template(f"{template}.html").render(content).encode())
    write_changed(twin, json.dumps(content, indent=1).encode())
    return {"report": str(path), "report_json": str(twin)}


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["charts"] = charts
    for name in ("figure", "percent", "interval", "chance"):
        environment.filters[name] = getattr(figures, name)
    return environment
