"""Rows of captioned images as HTML, the same in the app, the report and Jupyter."""

import base64
import io
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from jinja2 import Environment, PackageLoader
from PIL import Image, ImageOps
from pydantic import Field

from reid_engine.data.images import decode
from reid_engine.data.records import Record
from reid_engine.files import stamp
from reid_engine.retrieval.search import Match
from reid_engine.schema import Schema

_THUMBNAIL = (128, 256)
TEMPLATES = Environment(
    loader=PackageLoader("reid_engine.figures"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
STYLES = TEMPLATES.get_template("strips.css").render()
State = Literal["right", "wrong", "unknown", "plain", "chosen"]


class Tile(Schema):
    image: str = Field(pattern=r"^data:image/jpeg;base64,[A-Za-z0-9+/=]+$")
    state: State = "plain"
    rank: int | None = None
    lines: list[str] = []
    pick: str = ""
    """What the app is told when the tile is clicked."""


class Strip(Schema):
    title: str = ""
    detail: str = ""
    colour: str = Field("", pattern=r"^(#[0-9a-f]{6})?$")
    tiles: list[Tile]


class Strips(Schema):
    kind: Literal["strips"] = "strips"
    rows: list[Strip]
    columns: int = Field(10, ge=1, le=40)
    lead: Tile | None = None
    """Stands to the left of all rows: the query."""

    def to_html(self, clickable: bool = False) -> str:
        return TEMPLATES.get_template("strips.html").render(strips=self, clickable=clickable)

    def _repr_html_(self) -> str:
        return f"<style>{STYLES}</style>{self.to_html()}"


def data_uri(image: Image.Image) -> str:
    image.save(buffer := io.BytesIO(), "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def thumbnail(image: Image.Image) -> str:
    return data_uri(ImageOps.contain(image, _THUMBNAIL) if image.height > _THUMBNAIL[1] else image)


@lru_cache(maxsize=1024)
def _file_thumbnail(path: str, version: tuple[int, ...]) -> str:
    return thumbnail(decode(path))


def file_thumbnail(path: str) -> str:
    return _file_thumbnail(path, stamp(path))


def label_lines(person: str | None, camera: str | None, distractor: bool = False) -> list[str]:
    return ["Distractor" if distractor else f"ID {person}" if person else "No ID"] + [f"Cam {camera}"] * bool(camera)


def record_tile(record: Record, state: State = "plain", pick: str = "", lines: list[str] | None = None) -> Tile:
    lines = label_lines(*record[1:]) if lines is None else lines
    return Tile(image=file_thumbnail(record.path), state=state, lines=lines, pick=pick)


def result_strip(title: str, detail: str, colour: str, matches: Sequence[Match]) -> Strip:
    states: dict[bool | None, State] = {True: "right", False: "wrong", None: "unknown"}
    tiles = [
        Tile(
            image=file_thumbnail(match.path),
            state=states[match.correct],
            rank=match.rank,
            lines=[
                f"{match.score:.3f}",
                *label_lines(match.person, match.camera, match.person is None and match.correct is False),
            ],
            pick=match.path,
        )
        for match in matches
    ]
    return Strip(title=title, detail=detail, colour=colour, tiles=tiles)
