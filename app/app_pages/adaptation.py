"""What does the graph weigh, and how good are the pseudo-labels?"""

import streamlit as st

from components.messages import plain
from components.view import View
from reid_engine import analysis, figures
from reid_engine.analysis.adaptation import PseudoIdentities, PseudoIdentity
from reid_engine.analysis.applicability import GRAPH, PSEUDO_LABELS
from reid_engine.errors import ReidError
from reid_engine.figures.strips import State, Strip, Strips, record_tile
from reid_engine.models.model import Model

ROWS, IMAGES = 5, 16
ORDERS = {
    "Least pure first": lambda cluster: cluster.purity or 0,
    "Purest first": lambda cluster: -(cluster.purity or 0),
    "Largest first": lambda cluster: -len(cluster.records),
}


def graph(view: View) -> None:
    if not (models := view.models_with(GRAPH)):
        return
    sample = view.chosen.sample(view.chosen.related().datasets, 120)
    found = view.chosen.each("graph", lambda model: analysis.graph_weights(model, sample), sample, models=models)
    view.say(
        "Each row shows how much one domain's centre takes from each domain. Equal values mean "
        "attention made no choice."
    )
    view.chart(figures.attention(found))
    view.say("An image near its domain's centre has a heavy edge, and takes more of the centre's message.")
    view.chart(figures.edge_weights(found, view.chosen.colours))
    for each, model in zip(found, models, strict=True):
        if model.spec.edge == "gaussian" and not each.edges_are_useful:
            st.warning(
                plain(
                    f"The median edge of {each.model} is outside 0.01 to 0.99, so its sigma does not suit its features."
                )
            )


def identities_of(view: View, models: list[Model]) -> list[PseudoIdentities]:
    return view.chosen.each(
        "pseudo-identities", analysis.pseudo_identities, view.chosen.related().revision, models=models
    )


def clusters(view: View) -> None:
    if not (models := view.models_with(PSEUDO_LABELS)):
        return
    try:
        identities = identities_of(view, models)
    except ReidError as error:
        identities = []
        view.say(f"Purity is not shown. {error}")
    view.say(
        "Adaptation goes well when outliers fall and clusters stay pure. True labels are used here "
        "alone, never in training."
    )
    view.chart(
        figures.cluster_counts(list(map(analysis.cluster_history, models)), identities, view.chosen.colours_of(models))
    )


def cluster_strip(number: int, cluster: PseudoIdentity) -> Strip:
    records = sorted(
        cluster.records, key=lambda record: (record.person != cluster.person, record.person or "", record.camera or "")
    )
    shown = [records[index * len(records) // min(IMAGES, len(records))] for index in range(min(IMAGES, len(records)))]
    states: dict[bool, State] = {True: "right", False: "wrong"}
    tiles = [record_tile(r, "plain" if r.person is None else states[r.person == cluster.person]) for r in shown]
    purity = "" if cluster.purity is None else f" · {cluster.purity:.0%} are person {cluster.person}"
    return Strip(title=f"Cluster {number}", detail=f"{len(records)} images{purity}", tiles=tiles)


def browser(view: View) -> None:
    if not (models := view.models_with(PSEUDO_LABELS)):
        return
    by_name = {each.model: each for each in reversed(identities_of(view, models))}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        found = by_name[st.selectbox(options=list(by_name), width=220, **view.bound("adapted", "Model"))]
        epoch = st.selectbox(options=list(reversed(found.by_epoch)), width=110, **view.bound("epoch", "Epoch"))
        orders = list(ORDERS) if found.true_identities else ["Largest first"]
        order = ORDERS[st.selectbox(options=orders, width=190, **view.bound("cluster_order", "Order"))]
        numbered = sorted(enumerate(found.by_epoch[epoch], 1), key=lambda each: order(each[1]))
        number = st.number_input(
            min_value=1, max_value=-(-len(numbered) // ROWS), width=130, **view.bound("cluster_page", "Page")
        )
    purity = found.purity(epoch)
    overall = (
        ""
        if purity is None
        else f" {purity:.0%} of clustered images belong to their cluster's commonest person, marked ✓."
    )
    view.say(f"Each row is one of {len(numbered):,} clusters that training took for one person.{overall}")
    rows = [cluster_strip(*each) for each in numbered[(number - 1) * ROWS : number * ROWS]]
    view.strips(Strips(rows=rows, columns=IMAGES), "clusters")


SECTIONS = {"Graph": graph, "Clusters by epoch": clusters, "Pseudo-identities": browser}

with View("adaptation", "Adaptation", "What does the graph weigh, and how good are the pseudo-labels?") as page:
    SECTIONS[page.sections(list(SECTIONS))](page)
