"""Tables as text, in forms where a user's names cannot become formulas or markup."""

import re
from typing import Any

import pandas as pd

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {letter: f"\\{letter}" for letter in "&%$#_{}"} | {letter: f"${letter}$" for letter in "<>|"}


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not re.fullmatch(r"[+-][0-9.]+", cell) else cell


def to_csv(table: pd.DataFrame) -> str:
    return table.map(_inert).rename(columns=_inert).to_csv(index=False)


def escape_markdown(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|#$~&!:{}])", r"\\\1", " ".join(str(text).split()))


def _rows(table: pd.DataFrame) -> list[list[str]]:
    return [[str(cell) for cell in row] for row in [table.columns, *table.fillna("").itertuples(index=False)]]


def to_markdown(table: pd.DataFrame) -> str:
    header, *body = (f"| {' | '.join(map(escape_markdown, row))} |" for row in _rows(table))
    return "\n".join([header, "|" + "---|" * len(table.columns), *body]) + "\n"


def to_latex(table: pd.DataFrame) -> str:
    escapes = str.maketrans(_LATEX)
    header, *body = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in _rows(table))
    opening = rf"\begin{{tabular}}{{{'l' * len(table.columns)}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]) + "\n"
