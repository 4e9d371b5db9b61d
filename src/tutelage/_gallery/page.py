"""The gallery's page, which needs no other file and runs no script."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from PIL import Image

from tutelage._core.version import __version__
from tutelage._gallery.catalogue import GROUPS, Item, heading
from tutelage.reproduce.finding import shown

Record = dict[str, Any]
GENERATOR = '<meta name="generator" content="tutelage reproduce">'
_SCREEN_DPI = 160
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: white;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 3rem; border-bottom: 2px solid #1b1b1b; font-size: 1.25rem }
h3 { margin: 2.5rem 0 0 }
a { color: #00598c }
img { display: block; max-width: 100%; height: auto; margin: 1rem auto }
nav ul { columns: 17rem; column-gap: 2.5rem; padding-left: 1.2rem }
.scroll, pre { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: .9rem; margin: .8rem 0 }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem;
         border-bottom: 1px solid #ddd; font-variant-numeric: tabular-nums }
.claims td:nth-child(2) { width: 48%; min-width: 14rem }
.differs, .failure { background: #fdf0e6 }
.differs td:last-child, .failure { color: #8f3c00; font-weight: bold }
small { color: #555 }
pre { background: #f6f6f6; padding: .8rem; font-size: .8rem }
summary { cursor: pointer }
"""


def _table(head: Iterable[str], rows: Iterable[str], kind: str = "") -> str:
    cells = "".join(f"<th>{escape(name)}</th>" for name in head)
    return (
        f'<div class="scroll"><table class="{kind}"><tr>{cells}</tr>{"".join(rows)}</table></div>'
    )


def _row(cells: Iterable[str], kind: str = "") -> str:
    return f'<tr class="{kind}">{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'


def _text(value: object) -> str:
    return escape(shown(value)).replace("λ_c", "λ<sub>c</sub>")


def _claims(claims: list[Record], is_linked: bool = False) -> str:
    rows = []
    for claim in claims:
        source, remark = _text(claim["source"]), _text(claim["remark"])
        cells = [
            f'<a href="#{claim["item"]}">{source}</a>' if is_linked else source,
            _text(claim["claim"]) + f"<br><small>{remark}</small>" * bool(remark),
            _text(claim["published"]),
            _text(claim["measured"]),
            "yes" if claim["holds"] else "no",
        ]
        rows.append(_row(cells, "" if claim["holds"] else "differs"))
    return _table(["Source", "Claim", "Published", "Measured", "Holds"], rows, "claims")


def _picture(path: Path, title: str) -> str:
    """The figure within the page, at a size for screens."""
    with Image.open(path) as image:
        inches = image.width / image.info["dpi"][0]
        image.thumbnail((int(inches * _SCREEN_DPI), image.height), Image.Resampling.BICUBIC)
        image.convert("RGB").save(content := io.BytesIO(), "PNG")
    address = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
    return f'<img src="{address}" width="{inches * 105:.0f}" alt="{escape(title)}">'


def _section(folder: Path, item: Item, record: Record) -> str:
    parts = [f'<h3 id="{item.name}">{_text(item.title)}</h3>', f"<code>{item.name}</code>"]
    if "failure" in record:
        return "\n".join(
            [*parts, f'<p class="failure">This item failed. {_text(record["failure"])}</p>']
        )
    parts += ["<small>at low resolution</small>" * record["quick"], f"<p>{_text(item.caption)}</p>"]
    parts.append(_picture(folder / f"{item.name}.png", item.title))
    for table in record["tables"]:
        parts.append(
            _table(table, (_row(map(_text, row)) for row in zip(*table.values(), strict=True)))
        )
    files = [f"{item.name}.png", f"{item.name}.pdf", f"code/{item.name}.py"]
    files += [f"data/{item.name}/{name}" for name in record["files"]]
    links = ", ".join(f'<a href="{escape(name)}">{escape(Path(name).name)}</a>' for name in files)
    parts += [
        _claims(record["claims"]),
        f"<details><summary>Code and files</summary><p>{links}</p>",
        f"<pre>{escape(item.script)}</pre></details>",
    ]
    return "\n".join(parts)


def page(folder: Path, items: list[tuple[Item, Record]]) -> str:
    """The contents, where we differ from the sources, and then each item."""
    claims = [claim for _, record in items for claim in record["claims"]]
    differing = [claim for claim in claims if not claim["holds"]]
    failed = [item.name for item, record in items if "failure" in record]
    contents, sections = [], []
    for group in GROUPS:
        if own := [(item, record) for item, record in items if item.group == group]:
            links = (f'<li><a href="#{item.name}">{_text(item.title)}</a></li>' for item, _ in own)
            contents.append(f"<b>{escape(heading(group))}</b><ul>{''.join(links)}</ul>")
            sections += [f"<h2>{escape(heading(group))}</h2>", *(_section(folder, *x) for x in own)]
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        GENERATOR,
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<link rel="icon" href="data:,">',
        f"<title>The tutelage gallery</title><style>{_STYLE}</style></head><body>",
        "<h1>The tutelage gallery</h1>",
        f"<p>Each figure and measured value was computed by tutelage {__version__}. ",
        f"Claims that hold: {len(claims) - len(differing)} of {len(claims)}.</p>",
        f'<p class="failure">These items failed: {", ".join(failed)}</p>' * bool(failed),
        f"<nav>{''.join(contents)}</nav>",
        f"<h2>Where we differ</h2>{_claims(differing, is_linked=True)}" * bool(differing),
        *sections,
        "</body></html>\n",
    ]
    return "\n".join(parts)
