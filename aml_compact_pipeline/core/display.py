"""How a result shows in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape

import pandas as pd


def html_table(title: str, rows: Iterable[Mapping[str, str]], notes: Iterable[str] = ()) -> str:
    """Rows of finished text, with their caveats beneath. Every string is escaped."""
    table = pd.DataFrame(list(rows)).to_html(index=False, border=0, na_rep="")
    paragraphs = "".join(f"<p>{escape(note)}</p>" for note in notes)
    heading = f"<p><strong>{escape(title)}</strong></p>"
    # Jupyter would read the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{table}{paragraphs}</div>'
