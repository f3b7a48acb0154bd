"""Add and check datasets and checkpoints."""

import streamlit as st

from components import blocks, library_datasets, library_models
from components.messages import guarded, plain
from reid_engine import cache
from reid_engine.home import home


def storage() -> None:
    st.write(plain(f"Runs, uploads, the notebook and the cache live in {home()}. Set REID_HOME to use another folder."))
    st.metric("Cache of embeddings and maps", f"{cache.cache_size() / 1e9:.2f} of {cache.cache_limit() / 1e9:g} GB")
    hint = "Everything in it can be computed again."
    st.button(
        "Clear the cache",
        on_click=guarded(cache.clear_cache, "Cleared."),
        help=hint,
        icon=":material/delete:",
        key="clear_cache",
    )


SECTIONS = {"Datasets": library_datasets.draw, "Models": library_models.draw, "Storage": storage}

st.title("Library", anchor=False)
st.caption("Add and check datasets and checkpoints. Your files stay where they are.")
SECTIONS[blocks.section_picker("library", list(SECTIONS))]()
