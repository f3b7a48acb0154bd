"""ReID Lab's app: the navigation, and the choices that hold on every page."""

from pathlib import Path

import streamlit as st

from components import freshness, selection
from components.messages import plain_errors

# A Material icon here would be fetched from Google.
st.set_page_config("ReID Lab", Path(__file__).with_name("icon.svg"), layout="wide")

st.logo(Path(__file__).with_name("logo.svg"), size="large")
page = st.navigation(
    [
        st.Page("app_pages/retrieval.py", title="Retrieval", icon=":material/person_search:", default=True),
        st.Page("app_pages/scores.py", title="Scores", icon=":material/leaderboard:"),
        st.Page("app_pages/feature_space.py", title="Feature space", icon=":material/scatter_plot:"),
        st.Page("app_pages/normalisation.py", title="Normalisation", icon=":material/tune:"),
        st.Page("app_pages/activation.py", title="Activation", icon=":material/visibility:"),
        st.Page("app_pages/adaptation.py", title="Adaptation", icon=":material/hub:"),
        st.Page("app_pages/train.py", title="Train", icon=":material/model_training:"),
        st.Page("app_pages/library.py", title="Library", icon=":material/folder_open:"),
        st.Page("app_pages/notebook.py", title="Notebook", icon=":material/push_pin:"),
    ]
)
with plain_errors(), st.sidebar:
    selection.draw_pickers()
selection.switch_page_if_asked()
with plain_errors():
    page.run()
freshness.redraw_if_changed()
