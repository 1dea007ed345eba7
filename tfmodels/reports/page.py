"""report.html: one page that needs no other file and runs no script."""

import base64
import functools
from collections.abc import Mapping
from typing import Any

import jinja2

from tfmodels.system.storage import write_bytes


def write_page(path: str, title: str, settings: Mapping[str, Any], **sections: Any) -> None:
    """Writes the page. Each of `sections` is a variable of report.html; a section without its variable is left out."""
    write_bytes(path, render("report.html", title=title, settings=settings, **sections))


def render(template: str, **variables: Any) -> bytes:
    """Fills one of this folder's templates. Whatever is put into it stays text."""
    return _environment().get_template(template).render(**variables).encode(errors="replace")


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tfmodels.reports", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["percent"] = lambda share: f"{share:.1%}"
    environment.filters["count"] = lambda number: f"{number:,}"
    environment.filters["svg"] = lambda svg: "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    return environment
