import json

import pytest
from streamlit.testing.v1 import AppTest

from reid_engine.home import bundled


class Session(AppTest):
    def go(self, page, **state):
        if {"model_a", "dataset"} & state.keys():
            self.settled()  # so that the pickers list what the test has just added
        for key, value in state.items():
            self.session_state[key] = value
        return self.switch_page(f"app_pages/{page}.py").settled()

    def settled(self):
        self.run()
        assert not self.exception, self.exception[0].stack_trace
        return self

    def press(self, key):
        self.button(key=key).click()
        return self.settled()

    @property
    def words(self):
        kinds = (self.markdown, self.caption, self.info, self.warning, self.error, self.success, self.toast)
        return " ".join(element.value for kind in kinds for element in kind).replace("\\", "")

    def strips(self):
        """The HTML of each clickable set of strips."""
        return [json.loads(element.proto.json)["html"] for element in self.get("bidi_component")]


@pytest.fixture
def app():
    session = Session.from_file(str(bundled("app") / "main.py"), default_timeout=120)
    session.__class__ = Session
    return session.settled()
