"""Figures of feature space."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from reid_engine.analysis.mixing import DepthProfile
from reid_engine.analysis.projection import FeatureMap, Trace
from reid_engine.analysis.samples import Sample
from reid_engine.figures import style
from reid_engine.figures.style import MANY_COLOURS, MODEL_COLOURS, Colours, text
from reid_engine.models.inference import Vectors

COLOURINGS = ("Domain", "Identity", "Camera")


def _without_axes(figure: go.Figure, points: Sequence[Vectors]) -> go.Figure:
    """A map's axes mean nothing, but every panel has the same scale."""
    flat = np.concatenate([each.reshape(-1, 2) for each in points])
    frame = {"showticklabels": False, "showgrid": False, "zeroline": False, "ticks": ""}
    frame |= {"showline": True, "mirror": True, "linecolor": "rgba(138,145,156,0.35)"}
    for update, values in zip((figure.update_xaxes, figure.update_yaxes), flat.T, strict=True):
        update(range=[float(values.min()) - 0.15, float(values.max()) + 0.15], **frame)
    return figure.update_layout(margin_pad=0)


def _descriptions(sample: Sample) -> list[str]:
    return [
        text(dataset.name)
        + (f"<br>Person {text(record.person)}" if record.person else "")
        + (f"<br>Camera {text(record.camera)}" if record.camera else "")
        for dataset, records in sample
        for record in records
    ]


def _series(sample: Sample, colour_by: str) -> list[str]:
    names = [sample.datasets[domain].name for domain in sample.domains]
    if colour_by == "Camera":
        return [f"{name}, camera {record.camera or '?'}" for name, record in zip(names, sample.records, strict=True)]
    return (
        names
        if colour_by == "Domain"
        else [str(code % len(MANY_COLOURS)) if code >= 0 else "" for code in sample.people]
    )


def feature_maps(
    maps: Sequence[FeatureMap],
    colour_by: str = "Domain",
    colours: Colours | None = None,
    placed: Sequence[Vectors] = (),
) -> go.Figure:
    """Each point carries its row of the sample, since Plotly's own point numbers start again in each series."""
    sample = maps[0].sample
    series, hover = np.array(_series(sample, colour_by)), np.array(_descriptions(sample))
    palette = style.coloured(dict.fromkeys(series.tolist()), colours if colour_by == "Domain" else {"": style.NEUTRAL})
    figure = style.panels([each.model for each in maps], height=470, horizontal_spacing=0.02)
    for column, drawn in enumerate(maps, 1):
        for name, colour in palette.items():
            rows = np.flatnonzero(series == name)
            points = go.Scatter(
                x=drawn.points[rows, 0],
                y=drawn.points[rows, 1],
                customdata=rows[:, None].tolist(),
                text=hover[rows],
                hovertemplate="%{text}<extra></extra>",
                mode="markers",
                marker={"color": colour, "size": 7 if len(series) <= 1000 else 4, "opacity": 0.8},
                **style.entry(name, column == 1 and colour_by != "Identity" and len(palette) <= 16),
            )
            figure.add_trace(points, 1, column)
    for column, point in enumerate(placed, 1):
        star = {"symbol": "star", "size": 20, "color": "#ffd84a", "line": {"color": "#222", "width": 1.5}}
        entry = style.entry("Your upload", column == 1)
        figure.add_scatter(
            x=point[:1], y=point[1:], mode="markers", marker=star, hoverinfo="name", **entry, row=1, col=column
        )
    return _without_axes(figure, [each.points for each in maps]).update_layout(dragmode="lasso", margin_b=48)


def depth_profile(profiles: Sequence[DepthProfile]) -> go.Figure:
    figure = style.panels(["Domain mixing", "Identity separation (mAP)"])
    depths, last = list(profiles[0].by_depth), list(profiles[0].by_depth.values())[-1]
    for column, measure in enumerate(("mixing", "separation"), 1):
        for profile, colour in zip(profiles, MODEL_COLOURS, strict=False):
            values = [getattr(each, measure) for each in profile.by_depth.values()]
            entry = style.entry(profile.model, column == 1)
            figure.add_scatter(x=depths, y=values, mode="lines+markers", line_color=colour, **entry, row=1, col=column)
        chance, line = [getattr(last, f"{measure}_chance")] * len(depths), {"color": style.NEUTRAL, "dash": "dot"}
        figure.add_scatter(
            x=depths, y=chance, mode="lines", line=line, **style.entry("Chance", column == 1), row=1, col=column
        )
    return figure.update_yaxes(range=[0, 1.02], tickformat=".0%", hoverformat=".1%")


def training_traces(traces: Sequence[Trace]) -> go.Figure:
    """One slider moves all panels through the same share of their training."""
    figure = style.panels([f"{each.model} on {each.dataset}" for each in traces], height=500, horizontal_spacing=0.02)
    for column, trace in enumerate(traces, 1):
        palette = style.coloured(dict.fromkeys(person or "" for person in trace.people), {"": style.NEUTRAL})
        marker = {"color": [palette[person or ""] for person in trace.people], "size": 10, "opacity": 0.85}
        hover = [f"Person {text(person or 'unknown')}" for person in trace.people]
        x, y = trace.points[-1].T.tolist()
        figure.add_scatter(x=x, y=y, mode="markers", marker=marker, text=hover, hoverinfo="text", row=1, col=column)
    steps = []
    for share in np.linspace(0, 1, max(len(each.epochs) for each in traces)):
        shown = [(each, round(share * (len(each.epochs) - 1))) for each in traces]
        moved = {axis: [each.points[at, :, index].tolist() for each, at in shown] for index, axis in enumerate("xy")}
        label = " / ".join(dict.fromkeys(f"{each.epochs[at]:.1f}".removesuffix(".0") for each, at in shown))
        steps.append({"method": "restyle", "args": [moved], "label": label})
    slider = {
        "steps": steps,
        "active": len(steps) - 1,
        "currentvalue": {"prefix": "Epoch "},
        "pad": {"t": 8, "l": 20, "r": 20},
    }
    return _without_axes(figure, [each.points for each in traces]).update_layout(sliders=[slider], showlegend=False)
