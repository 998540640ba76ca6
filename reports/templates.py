"""Fills in the templates beside this file, so that text stays text.

Jinja2 is slow to import, so import this module only to write HTML or SVG.
"""

from pathlib import Path

import jinja2
from markupsafe import Markup

from mosaic_opt.reports.formatting import format_bytes, format_line_cells, printable_line


def _without_control_codes(value: object) -> object:
    """Cleans a value that a template writes. Markup, which a macro returns, is clean already."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable_line(value)
    return value


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    finalize=_without_control_codes,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters.update(bytes=format_bytes, cells=format_line_cells, percent="{:.2%}".format)


def render_template(name: str, /, **variables: object) -> str:
    """Returns the template of that name, filled in. It has no newline at its end."""
    return _ENVIRONMENT.get_template(name).render(variables)
