"""A study as its TOML file states it: named arms, each a set of overrides of one recipe."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from reid_engine.errors import ReidError, invalid, require_known_format
from reid_engine.schema import Schema
from reid_engine.training.overrides import load_recipe
from reid_engine.training.recipe import Recipe, read_toml, recipe_names

FORMAT = 1
FOLDER = Path(__file__).with_name("definitions")
Size = Literal["paper", "cpu", "demo"]


class Study(Schema):
    format: int = FORMAT
    name: str
    title: str
    recipe: str
    """A recipe's name or file. Size cpu takes NAME-cpu and size demo takes demo-NAME, where they exist."""
    seeds: list[int] = Field([0, 1, 2], min_length=1)
    arms: dict[str, dict[str, Any]] = Field(min_length=1)
    common: dict[str, Any] = {}
    sizes: dict[Size, dict[str, Any]] = {}
    """Overrides for one size only."""
    score_sources: bool = False
    """Also score on each source's test split."""

    def arm_recipe(self, arm: str, size: Size, overrides: Mapping[str, Any]) -> Recipe:
        sized = {"cpu": f"{self.recipe}-cpu", "demo": f"demo-{self.recipe}"}.get(size)
        recipe = load_recipe(sized if sized in recipe_names() else self.recipe, _flat(self.sizes.get(size, {})))
        return load_recipe(recipe, {**_flat(self.common), **overrides, **_flat(self.arms[arm])})


def _flat(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `adapt.steps = 5` as a nested table."""
    nested = {f"{key}.{k}": v for key, table in overrides.items() if isinstance(table, dict) for k, v in table.items()}
    return {key: value for key, value in overrides.items() if not isinstance(value, dict)} | nested


def study_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def read_study(reference: str | os.PathLike[str]) -> Study:
    path, fields = read_toml(reference, FOLDER, "study")
    require_known_format(str(path), fields.get("format", FORMAT), FORMAT)
    try:
        study = Study.model_validate({"name": path.stem, "title": path.stem} | fields)
    except ValidationError as error:
        raise invalid(f"The study {path}", error) from error
    if study.recipe not in recipe_names():
        study = study.model_copy(update={"recipe": str(path.parent.absolute() / study.recipe)})
    for arm in study.arms:
        try:
            study.arm_recipe(arm, "paper", {})
        except ReidError as error:
            raise ReidError(f"In {path}, the arm '{arm}' fails. {error}") from error
    return study
