"""Figures of the graph and the pseudo-labels."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from reid_engine.analysis.adaptation import GraphWeights, PseudoIdentities
from reid_engine.figures import style
from reid_engine.figures.style import MODEL_COLOURS, Colours, text


def attention(results: Sequence[GraphWeights]) -> go.Figure:
    figure = style.panels([each.model for each in results], height=340, horizontal_spacing=0.16)
    for column, each in enumerate(results, 1):
        names = [text(name) for name in each.domains]
        heat = go.Heatmap(z=each.attention, x=names, y=names, coloraxis="coloraxis", xgap=2, ygap=2)
        heat.update(texttemplate="%{z:.2f}", hovertemplate="%{y} takes %{z:.1%} from %{x}<extra></extra>")
        figure.add_trace(heat, 1, column)
    figure.update_xaxes(title="Listens to", type="category").update_yaxes(autorange="reversed", type="category")
    return figure.update_layout(coloraxis={"colorscale": style.SEQUENTIAL, "cmin": 0, "cmax": 1, "showscale": False})


def edge_weights(results: Sequence[GraphWeights], colours: Colours | None = None) -> go.Figure:
    figure = style.panels([each.model for each in results], height=300, shared_yaxes=True)
    edges = style.shared_bins((own for each in results for own in each.edges.values()), 40)
    for column, each in enumerate(results, 1):
        for name, colour in style.coloured(each.edges, colours).items():
            figure.add_trace(
                style.density(each.edges[name], edges, colour, **style.entry(name, column == 1)), 1, column
            )
    figure.update_xaxes(title="Weight of the edge from an image to its domain's centre")
    return figure.update_yaxes(tickformat=".0%").update_yaxes(title="Share of images", col=1)


def cluster_counts(
    histories: Sequence[pd.DataFrame],
    identities: Sequence[PseudoIdentities] = (),
    colours: Sequence[str] = MODEL_COLOURS,
) -> go.Figure:
    """With `identities` that have true labels, also their purity and the true number of people."""
    labelled = {each.model: each for each in identities if each.true_identities}
    figure = style.panels(["Clusters", "Outliers", "Purity"][: 3 if labelled else 2], height=340)
    for history, colour in zip(histories, colours, strict=False):
        name = history["model"].iloc[0]
        curves = [(history["epoch"], history[column]) for column in ("clusters", "outlier_share")]
        if own := labelled.get(name):
            curves.append((list(own.by_epoch), [own.purity(epoch) for epoch in own.by_epoch]))
        for column, (x, y) in enumerate(curves, 1):
            entry = style.entry(name, column == 1)
            figure.add_scatter(x=x, y=y, mode="lines+markers", line_color=colour, **entry, row=1, col=column)
        if own:
            truth, line = [own.true_identities] * len(history), {"color": style.NEUTRAL, "dash": "dot"}
            figure.add_scatter(x=history["epoch"], y=truth, mode="lines", line=line, name="True people", row=1, col=1)
    figure.update_xaxes(title="Epoch").update_yaxes(rangemode="tozero", tickformat=".2~%", hoverformat=".1%")
    return figure.update_yaxes(tickformat="d", hoverformat="d", col=1)
