"""Heat maps over images."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from reid_engine.analysis.activation import Maps
from reid_engine.figures import style
from reid_engine.figures.strips import data_uri

_GAP = 0.08
# Spelt out, because Streamlit swaps the near-black hex codes of Plotly's own scales for theme colours.
_HEAT = ["rgb(10,8,40)", "rgb(88,16,110)", "rgb(188,55,84)", "rgb(249,142,9)", "rgb(252,255,164)"]


def heat_maps(results: Sequence[Maps], opacity: float = 0.55, height: int = 330) -> go.Figure:
    """A panel for each model, with its maps in a row. Each map is scaled from its own lowest value to its highest."""
    titles = [each.model + ("" if each.score is None else f": score {each.score:.3f}") for each in results]
    figure = style.panels(titles, height=height, horizontal_spacing=0.03)
    for column, result in enumerate(results, 1):
        for place, heat in enumerate(result.heats):
            left, (rows, columns) = place * (1 + _GAP), heat.values.shape
            picture = {"source": data_uri(Image.fromarray(heat.image)), "sizing": "stretch", "layer": "below"}
            figure.add_layout_image(
                x=left, y=0, sizex=1, sizey=2, **picture, row=1, col=column, exclude_empty_subplots=False
            )
            scaled = (heat.values - heat.values.min()) / max(float(np.ptp(heat.values)), 1e-12)
            edges = {"x": np.linspace(left, left + 1, columns + 1), "y": np.linspace(0, 2, rows + 1)}
            layer = go.Heatmap(z=scaled, **edges, zsmooth="best", opacity=opacity, coloraxis="coloraxis")
            figure.add_trace(layer.update(hovertemplate="%{z:.2f}<extra></extra>"), 1, column)
        count = len(result.heats)
        figure.update_xaxes(
            range=[0, count * (1 + _GAP) - _GAP], tickvals=np.arange(count) * (1 + _GAP) + 0.5, col=column
        )
        figure.update_xaxes(ticktext=[heat.title for heat in result.heats], col=column)
        figure.update_yaxes(range=[2, 0], visible=False, scaleanchor=f"x{column}".removesuffix("1"), col=column)
    fixed = {"showgrid": False, "zeroline": False, "fixedrange": True, "constrain": "domain"}
    bar = {"tickvals": [0, 1], "ticktext": ["Least", "Most"], "thickness": 12, "len": 0.7, "outlinewidth": 0}
    figure.update_xaxes(**fixed).update_yaxes(**fixed, constraintoward="top")
    return figure.update_layout(coloraxis={"colorscale": _HEAT, "cmin": 0, "cmax": 1, "colorbar": bar})
