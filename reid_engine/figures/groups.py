"""Figures of DMN's groups."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from reid_engine.analysis.groups import GroupFrequencies, GroupHistory, LiveDraw
from reid_engine.figures import style
from reid_engine.figures.style import Colours, text

# Apart from the domains' and the models' colours, since a grouping is neither.
_GROUPING_COLOURS = ("#c3c9d2", "#27496d", "#e9b384", "#6a9c89", "#8c4a5e", "#9fb4e8", "#5c5470", "#d8d174")


def _colour(kind: int) -> str:
    return _GROUPING_COLOURS[kind % len(_GROUPING_COLOURS)]


def group_map(history: GroupHistory) -> go.Figure:
    count = len(history.kinds)
    scale = [[(kind + end) / count, _colour(kind)] for kind in range(count) for end in (0, 1)]
    heat = go.Heatmap(z=history.drawn, x=history.steps, y=history.layers, zmin=-0.5, zmax=count - 0.5, colorscale=scale)
    heat.update(text=np.array([text(kind) for kind in history.kinds])[history.drawn], showscale=False, ygap=1)
    figure = go.Figure(heat.update(hovertemplate="Step %{x}, %{y}<br>%{text}<extra></extra>"))
    for kind, name in enumerate(history.kinds[: len(_GROUPING_COLOURS)]):
        marker = {"color": _colour(kind), "symbol": "square", "size": 12}
        figure.add_scatter(x=[None], y=[None], mode="markers", marker=marker, name=text(name))
    figure.update_xaxes(title="Training step", showgrid=False).update_yaxes(autorange="reversed", showgrid=False)
    return style.framed(figure, min(900, 150 + 18 * len(history.layers))).update_layout(title_text="", margin_t=8)


def group_shares(frequencies: GroupFrequencies) -> go.Figure:
    kinds, figure = [text(kind) for kind in frequencies.kinds], go.Figure()
    bars = {"marker_color": list(map(_colour, range(len(kinds)))), "hovertemplate": "%{x:.1%}", "showlegend": False}
    figure.add_bar(y=kinds, x=frequencies.observed, orientation="h", name="Drawn", **bars)
    tick = {"symbol": "line-ns", "size": 22, "line": {"width": 3, "color": style.WRONG}}
    figure.add_scatter(y=kinds, x=frequencies.expected, mode="markers", marker=tick, name="Expected from Algorithm 1")
    figure.update_xaxes(title=f"Share of {frequencies.draws:,} draws", tickformat=".0%", hoverformat=".1%")
    return style.framed(figure.update_yaxes(autorange="reversed"), 130 + 30 * len(kinds)).update_layout(margin_t=8)


def draw_histograms(draws: Sequence[LiveDraw], colours: Colours | None = None) -> go.Figure:
    """A row for each model."""
    titles = ["Before normalising", "After plain BN", "After DMN with these groups"]
    figure = style.panels(titles, len(draws), 90 + 210 * len(draws))
    for row, draw in enumerate(draws, 1):
        normalised = style.shared_bins([np.clip(each, -4, 4) for each in (*draw.batch_norm, *draw.after)], 36)
        edges = style.shared_bins(draw.before, 36), normalised, normalised
        for column, (values, bins) in enumerate(zip((draw.before, draw.batch_norm, draw.after), edges, strict=True), 1):
            for own, (name, colour) in zip(values, style.coloured(draw.domains, colours).items(), strict=True):
                figure.add_trace(style.density(own, bins, colour, **style.entry(name, row == column == 1)), row, column)
        figure.update_yaxes(title=f"{text(draw.model)}<br>channel {draw.channel}", row=row, col=1)
    return figure.update_yaxes(showticklabels=False, showgrid=False)
