"""Curves of training runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from reid_engine.figures import style

_COLUMNS = 3
_POINTS = 400
_TITLES = {
    "mAP": "Target mAP",
    "rank1": "Target Rank-1",
    "dcr": "DCR",
    "mmd": "MMD",
    "cmmd": "c-MMD",
    "centre": "Centre loss",
}
_HIDDEN = ("rank5", "rank10", "mINP", "eps")


def _title(name: str) -> str:
    return _TITLES.get(name) or name.replace("_graph", ", graph").replace("s_e", "s-e").replace("_", " ").capitalize()


def run_curves(
    runs: Mapping[str, Sequence[dict[str, Any]]], kinds: Sequence[str] = ("scores", "losses", "epoch")
) -> go.Figure:
    """A panel for each score and loss term in the runs' metrics, with all runs on each."""
    curves: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for kind in kinds:
        for run, rows in runs.items():
            for row in (row for row in rows if row["kind"] == kind):
                for name in (name for name in row["values"] if name not in _HIDDEN):
                    curves.setdefault(name, {}).setdefault(run, []).append(row)
    columns, height = max(1, min(_COLUMNS, len(curves))), max(1, -(-len(curves) // _COLUMNS))
    figure = make_subplots(height, columns, subplot_titles=list(map(_title, curves)), vertical_spacing=0.3 / height)
    colours, listed = dict(zip(runs, [*style.MODEL_COLOURS, *style.DOMAIN_COLOURS] * len(runs), strict=False)), set()
    for index, (name, by_run) in enumerate(curves.items()):
        at = {"row": index // columns + 1, "col": index % columns + 1}
        for run, all_rows in by_run.items():
            shown = all_rows[:: -(-len(all_rows) // _POINTS)]
            figure.add_scatter(
                x=[row["step"] for row in shown],
                y=[row["values"][name] for row in shown],
                text=[f"{style.text(row['stage'])}, epoch {row['epoch']:.1f}" for row in shown],
                mode="lines" if shown[0]["kind"] == "losses" and len(shown) > 1 else "lines+markers",
                line_color=colours[run],
                **style.entry(run, run not in listed),
                **at,
            )
            listed.add(run)
        if name in ("mAP", "rank1", "outlier_share"):
            figure.update_yaxes(tickformat=".1%", **at)
    figure.update_annotations(font_size=14).update_xaxes(title="Step", row=height)
    return style.framed(figure, 90 + 220 * height).update_layout(showlegend=True)
