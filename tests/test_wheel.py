import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest


def test_the_wheel_carries_the_app_inside_the_package(tmp_path):
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(Path(__file__).parents[1]))
    (wheel,) = builder.build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        assert {name.split("/")[0] for name in archive.namelist() if ".dist-info" not in name} == {"reid_engine"}
    script = """
from streamlit.testing.v1 import AppTest
from reid_engine.home import bundled
app = AppTest.from_file(str(bundled("app") / "main.py"), default_timeout=120).run()
print(bundled("app"), (bundled(".streamlit") / "config.toml").exists())
print(app.get("bidi_component")[0].proto.json.count("Rank "))
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert printed.split() == [str(tmp_path / "site/reid_engine/app"), "True", "20"]
