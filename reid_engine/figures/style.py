"""One colour for each model and domain, and the frame that every figure shares."""

import html
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from reid_engine.data.records import Dataset
from reid_engine.models.inference import Vectors
from reid_engine.models.model import Model

Colours = Mapping[str, str]
MODEL_COLOURS = ("#3f7fd6", "#e8802a")
DOMAIN_COLOURS = ("#d6479a", "#14a3a3", "#8566e0", "#c9a012", "#7f9440", "#a8705a", "#62b4e8", "#7d8794")
MANY_COLOURS = (*DOMAIN_COLOURS, "#e05a4e", "#3f7fd6", "#2fa35c", "#e8802a", "#b98ae0", "#e39ab0", "#2b6f80", "#a6c94a")
RIGHT, WRONG, NEUTRAL = "#1f9d55", "#e0403f", "#8a919c"
SEQUENTIAL = [[0, "#e8f1f2"], [0.5, "#5ab0b8"], [1, "#14506b"]]


def text(value: object) -> str:
    """Plotly reads a little HTML in any label, and %{…} in hover text."""
    return html.escape(str(value), quote=False).replace("%{", "%&#123;")


def domain_colours(models: Sequence[Model], dataset: Dataset) -> dict[str, str]:
    """By name. The chosen dataset always has the first colour, whatever a model calls it."""
    named = [(dataset.name, dataset.fingerprint), *((d.name, d.fingerprint) for m in models for d in m.card.seen)]
    by_fingerprint = dict(zip(dict.fromkeys(fingerprint for _, fingerprint in named), cycle(DOMAIN_COLOURS)))
    return {name: by_fingerprint[fingerprint] for name, fingerprint in reversed(named)}


def coloured(names: Iterable[str], known: Colours | None) -> dict[str, str]:
    return {name: (known or {}).get(name, colour) for name, colour in zip(names, cycle(MANY_COLOURS))}


def panels(titles: Sequence[str], rows: int = 1, height: int = 380, **options: Any) -> go.Figure:
    """A column for each title."""
    options = {"horizontal_spacing": 0.06, "vertical_spacing": 0.1} | options
    figure = make_subplots(rows, len(titles), subplot_titles=[text(title) for title in titles], **options)
    return framed(figure.update_annotations(font_size=14, yshift=8), height)


def framed(figure: go.Figure, height: int = 380) -> go.Figure:
    legend = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0.5, "xanchor": "center"}
    return (
        figure.update_layout(height=height, margin={"l": 8, "r": 8, "t": 36, "b": 8}, legend=legend, template="none")
        .update_xaxes(automargin=True)
        .update_yaxes(automargin=True)
    )


def entry(name: str, first: bool) -> dict[str, Any]:
    """One legend entry that toggles a series in every panel."""
    return {"name": text(name), "legendgroup": text(name), "showlegend": first}


def density(values: Vectors, edges: Any, colour: str, **trace: Any) -> go.Scatter:
    """A histogram as an outline, in shares of the values."""
    shares = np.histogram(values, edges)[0] / max(1, len(values))
    red, green, blue = bytes.fromhex(colour[1:])
    return go.Scatter(
        x=(edges[1:] + edges[:-1]) / 2,
        y=shares,
        mode="lines",
        line={"color": colour, "shape": "hvh", "width": 1.5},
        fill="tozeroy",
        fillcolor=f"rgba({red},{green},{blue},0.15)",
        hovertemplate="%{x:.2f}: %{y:.1%}",
        **trace,
    )


def shared_bins(samples: Iterable[Vectors], bins: int = 50) -> Any:
    return np.histogram_bin_edges(np.concatenate(list(samples)).astype(float), bins)
