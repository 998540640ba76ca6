"""HTML and SVG in which text stays text."""

import html

from mosaic_opt.reports.source import printable


class Markup(str):
    """What `tag` has made, and so needs no escaping."""


def escaped(value: object) -> str:
    return value if isinstance(value, Markup) else html.escape(printable(str(value)))


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """In an attribute's name, `_` stands for `-`, or is dropped at the end, as in `class_`."""
    pairs = (
        f' {key.rstrip("_").replace("_", "-")}="{escaped(str(value))}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{''.join(pairs)}>{''.join(map(escaped, children))}</{name}>")
