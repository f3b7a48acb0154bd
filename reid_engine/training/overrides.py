"""Changing a recipe's fields by name, from Python, the command line or a study."""

import os
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from reid_engine.data.records import Dataset
from reid_engine.errors import ReidError, unknown_name
from reid_engine.training.recipe import Recipe, read_recipe, validated

RecipeLike = Recipe | str | os.PathLike[str]
_ALIASES = {"source": "sources"}
_FIXED = ("format", "model", "stages", "method")


def _sections(fields: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {"": fields, "model": fields["model"], **fields["stages"]}


def load_recipe(reference: RecipeLike, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A bare name such as `steps` sets that field wherever it occurs, and `adapt.steps` in one stage."""
    recipe = reference if isinstance(reference, Recipe) else read_recipe(reference)
    fields = recipe.model_dump()
    sections, changed = _sections(fields), set()
    for key, value in sorted((overrides or {}).items(), key=lambda item: "." in item[0]):
        where, _, name = key.replace("-", "_").removeprefix("stages.").rpartition(".")
        name = _ALIASES.get(name, name)
        holders = [title for title, section in sections.items() if name in section and where in ("", title)]
        if not holders or name in _FIXED:
            known = {field for section in sections.values() for field in section if field not in _FIXED}
            raise unknown_name(f"setting of {recipe.name or 'the recipe'} named", key, sorted(known))
        for title in holders:
            sections[title][name] = _like(sections[title][name], value)
            changed.add((title, name))
    resolved = validated(fields)
    for title, stage in resolved.stages.items():
        ratio = stage.steps / recipe.stages[title].steps
        if (title, "warmup_steps") not in changed:
            sections[title]["warmup_steps"] = round(stage.warmup_steps * ratio)
        if (title, "decay_steps") not in changed:
            sections[title]["decay_steps"] = [max(1, round(step * ratio)) for step in stage.decay_steps]
    return validated(fields)


def parse_lines(text: str) -> dict[str, str]:
    """Overrides as a user types them: `name = value`, one to a line."""
    pairs = [line.partition("=") for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    if odd := [name for name, equals, _ in pairs if not equals]:
        raise ReidError(f"Write each change as name = value. This line has no equals sign: {odd[0]}")
    return {name.strip(): value.strip().strip("\"'") for name, _, value in pairs}


def _like(current: Any, value: Any) -> Any:
    """Brings a value that was typed as text, or given as a path or dataset, to the field's kind."""
    if isinstance(value, Dataset):
        value = value.reference
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(current, list):
        if isinstance(value, str):
            with suppress(tomllib.TOMLDecodeError):
                value = tomllib.loads(f"value = {value if value.startswith('[') else f'[{value}]'}")["value"]
        return [_like(None, each) for each in (value if isinstance(value, list | tuple) else [value])]
    return value


def differences(recipe: Recipe, base: Recipe) -> Iterator[tuple[str, Any]]:
    """The overrides that turn `base` into `recipe`, with the stage named only where there are several."""
    ours = _sections(recipe.model_dump())
    steps = {f"{title}.steps": stage.steps for title, stage in recipe.stages.items()}
    scaled, plain = _sections(load_recipe(base, steps).model_dump()), _sections(base.model_dump())
    for title, section in ours.items():
        prefix = f"{title}." if title in recipe.stages and len(recipe.stages) > 1 else ""
        for name, value in section.items():
            if name not in _FIXED and value != (plain if name == "steps" else scaled)[title][name]:
                yield prefix + name, value


def command_line(recipe: Recipe, out: str) -> str:
    """The `reid train` command for a bundled recipe with changes."""
    words = ["reid", "train", recipe.name]
    for key, value in differences(recipe, read_recipe(recipe.name)):
        if key in ("sources", "start_from"):
            words += [word for each in value for word in ("--source" if key == "sources" else "--start-from", each)]
        else:
            words += [f"--{key.replace('_', '-')}", str(value).lower() if isinstance(value, bool) else str(value)]
    return shlex.join([*words, "--out", out])
