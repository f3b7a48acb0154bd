import shlex
import shutil
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_engine import ReidError
from reid_engine.training.overrides import command_line, load_recipe
from reid_engine.training.plan import make_plan
from reid_engine.training.recipe import read_recipe, recipe_names
from tests.support import write_images


@pytest.mark.parametrize("name", recipe_names())
def test_a_resolved_recipe_reads_back_the_same(name, tmp_path):
    recipe = read_recipe(name)
    (tmp_path / "recipe.toml").write_text(recipe.to_toml())
    assert read_recipe(tmp_path / "recipe.toml") == recipe


@pytest.mark.parametrize("form", ["{}", "{}-cpu", "demo-{}"])
def test_a_baseline_differs_from_mixnorm_in_the_method_alone(form):
    matched, baseline = read_recipe(form.format("mixnorm")).matched_baseline(), read_recipe(form.format("baseline"))
    assert matched.model_dump(exclude={"name", "description"}) == baseline.model_dump(exclude={"name", "description"})


def test_overrides_reach_one_stage_or_all_and_scale_the_schedule():
    recipe = load_recipe("mefe", {"adapt.steps": "7", "steps": "800", "last-stride": "2", "mmd": "false", "eps": "0.5"})
    pretrain, _, adapt = recipe.stages.values()
    assert (pretrain.steps, pretrain.warmup_steps, pretrain.decay_steps) == (800, 100, [400, 700])
    assert (adapt.steps, adapt.mmd, adapt.eps, recipe.model.last_stride) == (7, False, 0.5, 2)
    assert load_recipe("mixnorm", {"dmn_stages": "1,3"}).stages["train"].dmn_stages == [1, 3]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"stpes": 1}, "Did you mean 'steps'"), ({"lr": "fast"}, "lr"), ({"dsi": "domain"}, "needs norm")],
)
def test_a_bad_override_is_named(overrides, message):
    with pytest.raises(ReidError, match=message):
        load_recipe("mixnorm", overrides)


def test_the_command_line_quotes_and_names_only_what_changed():
    recipe = load_recipe("mixnorm-cpu", {"sources": ["my data; rm", "b"], "steps": 80, "dmn": False})
    assert shlex.split(command_line(recipe, "out")) == [
        *["reid", "train", "mixnorm-cpu", "--source", "my data; rm", "--source", "b"],
        *["--steps", "80", "--dmn", "false", "--out", "out"],
    ]


@given(st.data())
def test_a_damaged_recipe_opens_or_is_refused_plainly(tmp_path, data):
    lines = read_recipe("mefe-cpu").to_toml().splitlines()
    row = data.draw(st.integers(0, len(lines) - 1))
    value = data.draw(
        st.sampled_from(["-1", "0", "nan", "[]", "[[1]]", "{a=1}", "true", '""', "1e99"]) | st.text(max_size=5)
    )
    lines[row] = f"{lines[row].partition('=')[0].strip('[]')} = {value}"
    (tmp_path / "recipe.toml").write_text("\n".join(lines), encoding="utf-8")
    with suppress(ReidError):
        assert load_recipe(tmp_path / "recipe.toml").total_steps > 0


def test_the_target_among_the_sources_is_refused_unless_declared(toy, tmp_path):
    copy = write_images(shutil.copytree(toy["sources"][0], tmp_path / "copy"), ["query/0009_c1s1_9.png"])
    with pytest.raises(ReidError, match="shares images with the source north"):
        make_plan(load_recipe("demo-baseline", toy | {"target": copy}))
    plan = make_plan(load_recipe("demo-baseline", toy | {"target": toy["sources"][0], "same_domain": True}))
    assert plan.target.domain.fingerprint == plan.sources[0].domain.fingerprint


def test_combine_all_adds_the_test_people_without_distractors(toy, tmp_path):
    market = write_images(shutil.copytree(toy["sources"][0], tmp_path / "m"), ["bounding_box_test/0000_c1s1_9.png"])
    unsplit = write_images(tmp_path / "own", [f"{person}/{shot}.png" for person in "abcd" for shot in "xy"])

    def taken(combine_all):
        plan = make_plan(load_recipe("demo-baseline", toy | {"sources": [market, unsplit], "combine_all": combine_all}))
        return [(part.domain.identities, part.domain.images) for part in plan.sources]

    assert [taken("auto"), taken(True), taken(False)] == [[(8, 48), (4, 8)], [(13, 78), (4, 8)], [(8, 48), (2, 4)]]


def test_too_few_identities_and_two_sources_are_said_before_training(toy):
    with pytest.raises(ReidError, match="has 8 labelled identities to train on, but a batch takes 9"):
        make_plan(load_recipe("demo-baseline", toy | {"identities": 9}))
    assert "nothing is random" in make_plan(load_recipe("demo-mixnorm", toy | {"sources": toy["sources"][:2]})).notes[0]
