"""A recipe: the data, the model, and one or more stages of training."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import Field, SerializeAsAny, ValidationError, field_validator, model_validator

from reid_engine.data.text import read_text
from reid_engine.errors import ReidError, invalid, require_known_format, unknown_name
from reid_engine.hardware import Precision
from reid_engine.home import PACKAGE
from reid_engine.methods import METHODS
from reid_engine.methods.base import Settings
from reid_engine.methods.baseline import BaselineSettings
from reid_engine.models.spec import MAX_DOMAINS, Architecture, Spec
from reid_engine.schema import Schema

FORMAT = 1
FOLDER = PACKAGE / "recipes"


class ModelSettings(Architecture):
    experts: bool = False
    """Give each domain its own normalisation layers."""
    weights: str = "imagenet"
    """The backbone's start: imagenet, random, or a file."""

    def spec(self, sources: int) -> Spec:
        domains = sources if self.experts or self.gbr != "off" else 0
        return Spec(**self.model_dump(exclude={"weights"}), domains=domains)


class Recipe(Schema):
    format: int = FORMAT
    name: str = ""
    description: str = ""
    seed: int = Field(0, ge=0, lt=2**32)
    """Fixes every random draw."""
    sources: list[str] = Field([], max_length=MAX_DOMAINS - 2)
    """Labelled datasets."""
    target: str = ""
    """The dataset to score on, and in adaptation to learn from without its labels."""
    combine_all: bool | Literal["auto"] = "auto"
    """Train on the sources' test images too. auto does so for sources that have no fixed split."""
    same_domain: bool = False
    """Allow the target to be one of the sources."""
    start_from: list[str] = Field([], max_length=2)
    """One or two finished first stages, which replace the stages before adaptation."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    devices: int = Field(1, ge=1, le=64)
    """Processes on this machine, each with a whole batch."""
    precision: Precision = "auto"
    """auto is 16-bit where the hardware has it."""
    save_seconds: float = Field(60, ge=0)
    """Seconds between saves of the state for resuming."""
    model: ModelSettings = ModelSettings()
    stages: dict[str, SerializeAsAny[Settings]] = Field(min_length=1, max_length=8)

    @field_validator("stages", mode="before")
    @classmethod
    def _by_method(cls, stages: Any) -> Any:
        return {name: _stage(name, stage) for name, stage in stages.items()} if isinstance(stages, dict) else stages

    @model_validator(mode="after")
    def _stages_fit(self) -> Self:
        adapting = [METHODS[stage.method].adapts for stage in self.stages.values()]
        if any(adapting[:-1]):
            raise ValueError("an adaptation stage must be the last")
        if adapting == [True] and not self.start_from:
            raise ValueError("adaptation needs an earlier stage, or start_from")
        if self.start_from and not self.adapts:
            raise ValueError("start_from is for recipes that adapt")
        plain_only = [stage.method for stage in self.stages.values() if not METHODS[stage.method].trains_experts]
        if plain_only and (self.model.experts or self.model.gbr != "off"):
            raise ValueError(f"{plain_only[0]} trains on one domain, so it needs experts = false and gbr = off")
        return self

    @property
    def adapts(self) -> bool:
        return any(METHODS[stage.method].adapts for stage in self.stages.values())

    @property
    def stages_to_run(self) -> dict[str, Settings]:
        return dict(list(self.stages.items())[-1:]) if self.start_from else self.stages

    @property
    def total_steps(self) -> int:
        return sum(stage.steps for stage in self.stages_to_run.values())

    @property
    def title(self) -> str:
        return list(self.stages.values())[-1].title(self.model.experts)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump())

    def matched_baseline(self) -> "Recipe | None":
        """The same run without the method. None where it is one, or where its first stage is."""
        if self.adapts or all(stage.method == "baseline" for stage in self.stages.values()):
            return None
        shared = set(BaselineSettings.model_fields)
        stages = {
            name: stage.model_dump(include=shared) | {"method": "baseline"} for name, stage in self.stages.items()
        }
        return validated(self.model_dump() | {"stages": stages, "name": f"{self.name}-baseline", "description": ""})


def _stage(name: str, stage: Any) -> Any:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,30}", name) or name == "model":
        raise ValueError(f"'{name}' cannot name a stage. Use lower-case letters, digits and underscores")
    if not isinstance(stage, dict):
        return stage
    if not isinstance(method := stage.get("method"), str) or method not in METHODS:
        raise ValueError(f"the stage {name} needs a method: {', '.join(METHODS)}")
    try:
        return METHODS[method].settings_type.model_validate(stage)
    except ValidationError as error:
        raise invalid(f"The stage '{name}'", error) from error


def validated(fields: Mapping[str, Any], what: str = "The recipe") -> Recipe:
    require_known_format(what, fields.get("format", FORMAT), FORMAT)
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise invalid(what, error) from error


def recipe_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def read_toml(reference: str | os.PathLike[str], folder: Path, kind: str) -> tuple[Path, dict[str, Any]]:
    """A TOML file, by its path or by its name in a bundled folder."""
    bundled = {path.stem: path for path in sorted(folder.glob("*.toml"))}
    path = bundled.get(os.fspath(reference)) or Path(reference).expanduser()
    if not os.path.isfile(path):
        raise unknown_name(f"{kind} file or {kind} named", os.fspath(reference), bundled)
    try:
        return path, tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ReidError(f"{path} is not valid TOML: {error}.") from error


def read_recipe(reference: str | os.PathLike[str]) -> Recipe:
    path, fields = read_toml(reference, FOLDER, "recipe")
    return validated({"name": path.stem} | fields, f"The recipe {path}")
