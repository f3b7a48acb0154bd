"""Who does each model find for this query, and where do they differ?"""

import numpy as np
import streamlit as st

from components import blocks, results, selection, upload
from components.view import View
from reid_engine.analysis.queries import ORDERS, browsable, query_order
from reid_engine.figures.strips import Strip, Strips, record_tile

THUMBNAILS = 16


def go_to(row: int) -> None:
    selection.choose(query=int(row) + 1, result=None)


def explain(path: str) -> None:
    results.choose_result(chosen, path)
    selection.choose(activation_view="Why this match")
    st.switch_page("app_pages/activation.py")


def ordered(order: str) -> np.typing.NDArray[np.int64]:
    if not rankings:
        return np.arange(results.query_count(chosen))
    return query_order(rankings[0], rankings[1], order)


def draw_thumbnails(rows: np.typing.NDArray[np.int64], row: int) -> None:
    def caption(at: int) -> list[str]:
        if not (rankings and rankings[0].scored[at]):
            return [str(at + 1)]
        return [str(at + 1), f"{100 * (rankings[1].average_precision[at] - rankings[0].average_precision[at]):+.0f} AP"]

    queries = browsable(chosen.dataset)
    tiles = [record_tile(queries[at], "chosen" if at == row else "plain", str(at), caption(at)) for at in rows]
    strip = Strip(title="Pick a query", detail="with B's AP minus A's" * bool(rankings), tiles=tiles)
    blocks.strips(Strips(rows=[strip], columns=THUMBNAILS), "thumbnails", lambda picked: go_to(int(picked)))


with View("retrieval", "Retrieval", "Who does each model find for this query, and where do they differ?") as view:
    chosen, main = view.chosen, st.container()
    results.query_count(chosen)
    upload.draw_uploader(chosen)
    with main:
        if uploaded := upload.current(chosen):
            query = results.of_upload(chosen, upload.draw_controls(uploaded, chosen))
            view.strips(results.as_strips(chosen, query), "lists", explain)
            view.say(
                "Name the identity to mark the boxes right or wrong. With its camera too, that person's images from "
                "that camera are left out, as in the scores. Click a result to see why it matched."
            )
        else:
            rankings = [each.rankings[0] for each in chosen.evaluations()] if chosen.dataset.query else []
            with st.container(horizontal=True, vertical_alignment="bottom"):
                order = st.selectbox(
                    options=ORDERS if rankings else ORDERS[:1],
                    width=190,
                    on_change=lambda: go_to(ordered(st.session_state["order"])[0]),
                    **view.bound("order", "Order"),
                )
                row, rows = results.query_number(view), ordered(order)
                place = int(np.flatnonzero(rows == row)[0])
                for label, step, icon in (("Previous", -1, "arrow_back"), ("Next", 1, "arrow_forward")):
                    following = (rows[(place + step) % len(rows)],)
                    st.button(label, on_click=go_to, args=following, icon=f":material/{icon}:", key=label.lower())
                st.caption(f"{place + 1:,} of {len(rows):,}", width="content")
            query = results.of_dataset(chosen, row)
            view.strips(results.as_strips(chosen, query), "lists", explain)
            if not rankings:
                view.say("This dataset has no labelled queries, so each gallery image is searched among the others.")
            else:
                left_out = (
                    "this person's images from the query's camera are"
                    if chosen.dataset.cross_camera
                    else "the query itself is"
                )
                unscored = "" if rankings[0].scored[row] else " This query has no true match, so it is not scored."
                view.say(
                    f"✓ is the same person and ✕ another. As in the scores, {left_out} left out.{unscored} Click a result to see why it matched."
                )
            first = max(0, min(place - THUMBNAILS // 2, len(rows) - THUMBNAILS))
            draw_thumbnails(rows[first : first + THUMBNAILS], row)
