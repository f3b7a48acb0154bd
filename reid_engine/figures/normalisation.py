"""Figures of normalisation statistics."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from reid_engine.analysis.normalisation import DomainStatistics, ExpertStatistics, Moments, StatisticsHistory
from reid_engine.figures import style
from reid_engine.figures.style import MODEL_COLOURS, Colours


def _moment_panels(titles: Sequence[str]) -> go.Figure:
    figure = style.panels(titles, 2, 540, shared_yaxes=True)
    return figure.update_yaxes(title="Mean", row=1, col=1).update_yaxes(title="Variance", row=2, col=1)


def _add_channels(
    figure: go.Figure, column: int, moments: Moments, names: Sequence[str], colours: Colours | None, by: Moments
) -> None:
    """Channels have no order of their own, so they are sorted by `by`."""
    for row, (values, key) in enumerate(zip(moments, by, strict=True), 1):
        order = np.argsort(key)
        for own, (name, colour) in zip(values, style.coloured(names, colours).items(), strict=True):
            marker = {"color": colour, "size": 5 if len(order) <= 256 else 3, "opacity": 0.75}
            points = go.Scatter(y=own[order], mode="markers", marker=marker, **style.entry(name, row == column == 1))
            figure.add_trace(
                points.update(customdata=order, hovertemplate="Channel %{customdata}: %{y:.3g}"), row, column
            )


def channel_statistics(results: Sequence[DomainStatistics], layer: str, colours: Colours | None = None) -> go.Figure:
    figure = _moment_panels([each.model for each in results])
    for column, each in enumerate(results, 1):
        _add_channels(figure, column, each.observed[layer], each.domains, colours, each.running[layer])
        for row, values in enumerate(each.running[layer], 1):
            entry, line = style.entry("Running statistic", row == column == 1), {"color": style.NEUTRAL, "width": 2.5}
            figure.add_scatter(y=np.sort(values), mode="lines", line=line, **entry, row=row, col=column)
    return figure.update_xaxes(title="Channels, sorted by the running statistic", row=2)


def running_history(histories: Sequence[StatisticsHistory], colours: Sequence[str] = MODEL_COLOURS) -> go.Figure:
    figure = _moment_panels([each.model for each in histories])
    for column, (each, colour) in enumerate(zip(histories, colours, strict=False), 1):
        for row, values in enumerate(each.moments, 1):
            # One trace with gaps draws much faster than one for each channel.
            lines = go.Scatter(
                x=[*each.steps, None] * len(each.channels),
                y=[value for own in values.T.tolist() for value in [*own, None]],
                customdata=np.repeat(each.channels, len(each.steps) + 1),
                hovertemplate="Channel %{customdata} at step %{x}: %{y:.3g}<extra></extra>",
            )
            figure.add_trace(lines.update(mode="lines", line={"color": colour, "width": 1}, opacity=0.6), row, column)
    return figure.update_xaxes(title="Training step", row=2).update_layout(showlegend=False)


def domain_gaps(results: Sequence[DomainStatistics], colours: Colours | None = None) -> go.Figure:
    figure = style.panels([each.model for each in results], height=420, shared_yaxes=True)
    for column, each in enumerate(results, 1):
        gaps = each.gaps()
        for values, (name, colour) in zip(
            np.stack(list(gaps.values()), 1), style.coloured(each.domains, colours).items(), strict=True
        ):
            line = go.Scatter(
                y=values, text=list(gaps), mode="lines", line_color=colour, **style.entry(name, column == 1)
            )
            figure.add_trace(line.update(hovertemplate="%{text}: %{y:.2f}"), 1, column)
        starts = {title.partition(",")[0]: index for index, title in reversed(list(enumerate(gaps)))}
        figure.update_xaxes(tickvals=list(starts.values()), ticktext=list(starts), tickangle=-35, col=column)
    return figure.update_yaxes(rangemode="tozero").update_yaxes(
        title="Distance from the domains' mean, in deviations", col=1
    )


def expert_channels(result: ExpertStatistics, colours: Colours | None = None) -> go.Figure:
    kinds = {"running statistics": result.running} | ({"DSI style": result.style} if result.style else {})
    figure = _moment_panels([f"{result.model}: {kind}" for kind in kinds])
    for column, moments in enumerate(kinds.values(), 1):
        _add_channels(figure, column, moments, result.experts, colours, Moments(*(each.mean(0) for each in moments)))
    return figure.update_xaxes(title="Channels, sorted by the experts' mean", row=2)
