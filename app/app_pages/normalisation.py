"""Which domains did each DMN layer group, and what did that do to its statistics?"""

from collections.abc import Sequence

import streamlit as st

from components import selection
from components.messages import plain
from components.view import View
from reid_engine import analysis, figures
from reid_engine.analysis.applicability import EXPERTS, GROUPS, HISTORY
from reid_engine.analysis.groups import random_partition
from reid_engine.analysis.layers import layer_titles
from reid_engine.analysis.normalisation import DomainStatistics
from reid_engine.models.model import Model

IMAGES, BATCH_IMAGES = 64, 32


def choose_layer(view: View, models: Sequence[Model]) -> tuple[str, list[Model]]:
    """A layer, and those of the models that have it."""
    titles = view.chosen.each("layers", layer_titles, models=models)
    options = list(dict.fromkeys(title for own in reversed(titles) for title in own))
    layer = st.selectbox(options=options, index=min(1, len(options) - 1), width=280, **view.bound("layer", "Layer"))
    for model in (model for model, own in zip(models, titles, strict=True) if layer not in own):
        view.say(f"{model.name} has no such layer.")
    return layer, [model for model, own in zip(models, titles, strict=True) if layer in own]


def measured(view: View, models: Sequence[Model]) -> list[DomainStatistics]:
    sample = view.chosen.sample(view.chosen.related().datasets, IMAGES, per_person=1)
    return view.chosen.each(
        "statistics", lambda model: analysis.domain_statistics(model, sample), sample, models=models
    )


def groups(view: View) -> None:
    if models := view.models_with(GROUPS):
        found = view.chosen.each(
            "groups", lambda m: (analysis.group_history(m), analysis.group_frequencies(m)), models=models
        )
        for column, (history, frequencies) in zip(st.columns(len(models)), found, strict=True):
            with column:
                view.say(
                    f"Each cell is one layer of {history.model} at one step of training, coloured by the "
                    f"domains that it "
                    "normalised together. A domain that is not named stood alone."
                )
                view.chart(figures.group_map(history))
                view.say("Over all layers and steps, the bars should end at the marks.")
                view.chart(figures.group_shares(frequencies))


def one_layer(view: View) -> None:
    layer, models = choose_layer(view, view.chosen.models)
    view.say(
        f"The line is what the layer stored for {view.chosen.dataset.name}, and the dots are what "
        f"each domain really sends "
        "it. Dots far from the line are normalised wrongly at test time."
    )
    view.chart(figures.channel_statistics(measured(view, models), layer, view.chosen.colours))


def through_training(view: View) -> None:
    if recorded := view.models_with(HISTORY):
        layer, models = choose_layer(view, recorded)
        view.say("Each line is one channel's running statistic through the last stage of training.")
        histories = view.chosen.each(
            "history", lambda m: analysis.statistics_history(m, layer, view.chosen.dataset), layer, models=models
        )
        view.chart(figures.running_history(histories, view.chosen.colours_of(models)))


def by_depth(view: View) -> None:
    view.say(
        "How far each domain's statistics lie from the mean of all, layer by layer. Lower means "
        "less domain style is left."
    )
    view.chart(figures.domain_gaps(measured(view, view.chosen.models), view.chosen.colours))
    if len(view.chosen.related().datasets) == 1:
        view.say("None of these models' sources is on this machine, so there is only one domain to show.")


def live_draw(view: View) -> None:
    related = view.chosen.related().datasets
    datasets = related[1:] if len(related) > 2 else related
    names, state = [dataset.name for dataset in datasets], st.session_state
    keys = [f"group_{index}" for index in range(len(names))]

    def redraw() -> None:
        state["draws"] = state.get("draws", 0) + 1
        partition = random_partition(len(names), state["draws"])
        selection.choose(**{keys[domain]: number for number, group in enumerate(partition, 1) for domain in group})

    with st.container(horizontal=True, vertical_alignment="bottom"):
        layer, models = choose_layer(view, view.chosen.models)
        st.button("Draw groups at random", on_click=redraw, icon=":material/casino:", key="redraw")
    with st.container(horizontal=True, gap="medium"):
        numbers = [
            st.segmented_control(
                options=range(1, len(names) + 1),
                default=max(1, index),
                required=True,
                **view.bound(key, plain(f"Group of {name}")),
            )
            for index, (key, name) in enumerate(zip(keys, names, strict=True))
        ]
    partition = tuple(tuple(d for d, own in enumerate(numbers) if own == number) for number in sorted(set(numbers)))
    sample = view.chosen.sample(datasets, BATCH_IMAGES, per_person=2)
    draws = view.chosen.each(
        "draw", lambda m: analysis.live_draw(m, sample, layer, partition), sample, layer, partition, models=models
    )
    view.say(
        "One real batch, in the channel where the domains differ most. A domain that stands alone "
        "is centred, while domains "
        "in one group keep their offsets. So each draw shows the next layer another version of the "
        "batch. The model is not altered."
    )
    view.chart(figures.draw_histograms(draws, view.chosen.colours))


def experts(view: View) -> None:
    if with_experts := view.models_with(EXPERTS):
        layer, models = choose_layer(view, with_experts)
        view.say("What each domain's expert stored. Where the colours part, the experts have learnt different styles.")
        for result in view.chosen.each(
            "experts", lambda model: analysis.expert_statistics(model, layer), layer, models=models
        ):
            view.chart(figures.expert_channels(result, view.chosen.colours))


SECTIONS = {
    "Groups": groups,
    "One layer": one_layer,
    "Through training": through_training,
    "By depth": by_depth,
    "Live draw": live_draw,
    "Experts": experts,
}

with View(
    "normalisation", "Normalisation", "Which domains did each DMN layer group, and what did that do to its statistics?"
) as page:
    # It opens on a view that these models have.
    cards = [model.card for model in page.chosen.models]
    first = (
        "Groups" if any(map(GROUPS.met_by, cards)) else "Experts" if any(map(EXPERTS.met_by, cards)) else "One layer"
    )
    SECTIONS[page.sections(list(SECTIONS), first)](page)
