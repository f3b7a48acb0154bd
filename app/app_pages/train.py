"""Start, watch, stop, resume and compare runs and studies."""

import streamlit as st

from components import blocks, new_run, runs, studies

SECTIONS = {"New run": new_run.draw, "Runs": runs.draw, "Studies": studies.draw}

st.title("Train", anchor=False)
st.caption("Runs are separate processes. They go on when you close this tab or stop the app, and queue for the device.")
SECTIONS[blocks.section_picker("train", list(SECTIONS))]()
