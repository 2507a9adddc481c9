"""HTML in which plain strings are always escaped."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from io import BytesIO

from matplotlib.figure import Figure

#: Whatever a page holds, a browser runs no script for it and fetches nothing.
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Html(str):
    """Markup, which :func:`tag` leaves as it is."""


def tag(name: str, *children: object, **attributes: str) -> Html:
    """An element. A trailing underscore is dropped from an attribute's name, as in ``class_``."""
    opening = name + "".join(f' {k.rstrip("_")}="{escape(v)}"' for k, v in attributes.items())
    inside = "".join(c if isinstance(c, Html) else escape(str(c)) for c in children)
    return Html(f"<{opening}>" if name == "img" else f"<{opening}>{inside}</{name}>\n")


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> Html:
    """A table that scrolls sideways when it is wider than the page."""
    head = tag("tr", *(tag("th", cell) for cell in header))
    body = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    return tag("div", tag("table", head, *body), class_="scroll")


def picture(content: Figure | bytes, title: str, caption: str) -> Html:
    """A figure or a GIF, embedded, with its caption."""
    kind = "gif"
    if isinstance(content, Figure):
        content.savefig(file := BytesIO(), format="png")
        kind, content = "png", file.getvalue()
    image = tag("img", src=f"data:image/{kind};base64,{b64encode(content).decode()}", alt=title)
    return tag("figure", image, tag("figcaption", tag("b", f"{title}."), " ", caption))


def left_out(what: str, why: object) -> Html:
    """Says what is missing from the page."""
    return tag("p", tag("b", f"Left out: {what}."), " ", why, class_="note")


def document(title: str, *body: Html) -> str:
    """A whole page."""
    css = (files("irlkit.report") / "page.css").read_text(encoding="utf-8")
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        f"{tag('title', title)}<style>\n{css}</style>\n</head>\n"
        f"{tag('body', tag('h1', title), *body)}</html>\n"
    )
