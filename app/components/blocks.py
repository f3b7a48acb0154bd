"""Drawing the things that a view is made of, live or from the notebook."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from reid_engine.figures.strips import STYLES, Strips
from reid_engine.tables import to_csv

_SCRIPT = """
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector("#strips");
  root.innerHTML = data.html;
  root.onclick = (event) => {
    const tile = event.target.closest("[data-pick]");
    if (tile) setTriggerValue("picked", tile.dataset.pick);
  };
}
"""


def section_picker(page: str, names: Sequence[str], first: str = "") -> str:
    """The row of a page's views. The choice goes into the URL."""
    control: dict[str, Any] = {"key": f"{page}_view", "bind": "query-params", "label_visibility": "collapsed"}
    return str(st.segmented_control("View", names, default=first or names[0], required=True, **control))


def strips(content: Strips, key: str, on_pick: Callable[[str], None] | None = None) -> None:
    if on_pick is None:
        st.html(f"<style>{STYLES}</style>{content.to_html()}")
        return

    def picked() -> None:
        if value := st.session_state[key].get("picked"):
            on_pick(value)

    component = st.components.v2.component("reid_strips", html='<div id="strips"></div>', css=STYLES, js=_SCRIPT)
    component(key=key, data={"html": content.to_html(clickable=True)}, on_picked_change=picked)


def chart(figure: Any, key: str, name: str, **options: Any) -> Any:
    export = {"format": "svg", "filename": name.lower().replace(" ", "-")}
    config = {"displaylogo": False, "showSendToCloud": False, "toImageButtonOptions": export}
    return st.plotly_chart(figure, key=key, alt=name, config=config, **options)


def table(frame: pd.DataFrame, key: str, name: str) -> None:
    floats = {str(column): st.column_config.NumberColumn(format="%.1f") for column in frame.select_dtypes("float")}
    st.dataframe(
        frame, hide_index=True, column_config=floats, alt=name, height="content" if len(frame) < 20 else "auto"
    )
    options: dict[str, Any] = {"icon": ":material/download:", "type": "tertiary", "on_click": "ignore", "size": "small"}
    st.download_button("CSV", to_csv(frame), f"{name.lower().replace(' ', '-')}.csv", "text/csv", key=key, **options)
