import io

import pandas as pd
import pytest
import torch

import reid_engine as reid
from reid_engine.methods import METHODS
from reid_engine.methods.pools import Pools
from reid_engine.models.pretrained import new_network
from reid_engine.studies.definition import read_study, study_names
from reid_engine.studies.folder import as_texts
from reid_engine.studies.grid import lay_out
from reid_engine.training.launch import launch
from reid_engine.training.loop import Loop, keyed_generator
from reid_engine.training.plan import make_plan
from tests.support import QUICK, random_network


def after_two_steps(recipe, known={}):  # noqa: B006
    """The last stage's loss terms and the size of its weights. Arms that several studies share run once."""
    if (key := recipe.to_toml()) not in known:
        plan, settings = make_plan(recipe), list(recipe.stages.values())[-1]
        fabric, precision = launch(recipe)
        pools = Pools([part.records for part in plan.sources], plan.unlabelled, recipe.model, fabric.device, precision)
        keyed_generator(0)
        spec = recipe.model.spec(len(plan.sources))
        network = random_network(**spec.model_dump()) if recipe.adapts else new_network(spec, "random")[0]
        loop = Loop(fabric, METHODS[settings.method](settings, pools, [network]), 0, 0)
        loop.method.begin()
        list(loop.steps())
        size = sum(weights.double().abs().sum().item() for weights in loop.method.result.parameters())
        known[key] = (*loop.read_losses().items(), size)
    return known[key]


@pytest.mark.parametrize("name", study_names())
def test_every_arm_runs_and_each_switch_changes_the_computation(name, toy_settings):
    study = read_study(name)
    overrides = toy_settings(study.recipe) | {"steps": 2, "device": "cpu", "score_every": 0}
    outcomes = [after_two_steps(study.arm_recipe(arm, "demo", overrides)) for arm in study.arms]
    assert len(set(outcomes)) == len(study.arms)
    assert all(torch.isfinite(torch.tensor(outcome[-1])) for outcome in outcomes)
    assert {study.arm_recipe(arm, "paper", {}).model.backbone for arm in study.arms} == {"resnet50"}
    assert {study.arm_recipe(arm, "cpu", {}).model.backbone for arm in study.arms} == {"resnet18"}


def test_leave_one_out_and_shared_runs(toy):
    study, everything = read_study("mixnorm-mixstyle"), [*toy["sources"], toy["target"]]
    grid = lay_out(study, "demo", everything, overrides=QUICK)
    assert len({cell.run for cell in grid.cells}) == 4 * 2 * 3
    assert all(sorted([*cell.recipe["sources"], cell.recipe["target"]]) == sorted(everything) for cell in grid.cells)
    fixed = lay_out(study, "demo", sources=everything[:2], targets=everything[2:], seeds=[0], overrides=QUICK)
    assert (len(fixed.cells), len({cell.run for cell in fixed.cells})) == (4, 2)


def test_a_users_study_skips_what_is_finished(toy, tmp_path):
    (tmp_path / "mine.toml").write_text('recipe = "mixnorm"\n[arms]\n"=Off & on" = { dmn = false }\nOn = {}')
    options = QUICK | {"size": "demo", "sources": toy["sources"], "targets": [toy["target"]]}
    folder = reid.run_study(tmp_path / "mine.toml", tmp_path / "out", seeds=[0], **options)
    written = {path: path.stat().st_mtime_ns for path in folder.path.glob("runs/*/model.safetensors")}
    results = reid.run_study(tmp_path / "mine.toml", tmp_path / "out", seeds=[0, 1], **options).results()
    assert (len(written), len(results), folder.status().state) == (2, 4, "finished")
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert results["mAP"][0] == reid.evaluate(folder.run(folder.grid().cells[0]).path, toy["target"]).mAP
    assert pd.read_csv(folder.path / "table.csv")["Arm"].tolist() == ["'=Off & on", "On"]


def test_tables_give_mean_and_spread_and_keep_names_as_text():
    scores = {"Scored on": "a|b_c", "Arm": "=50%", "Rank-1": 0.5, "Rank-5": 0.5, "Rank-10": 0.5, "Minutes": 1}
    texts = as_texts(pd.DataFrame([scores | {"mAP": value} for value in (0.1, 0.2, 0.3)]))
    assert r"| a\|b\_c | =50% | 3 | 20.0 ± 10.0 | 50.0 ± 0.0 |" in texts["table.md"]
    assert r"a$|$b\_c & =50\% & 3 & 20.0 $\pm$ 10.0 &" in texts["table.tex"]
    assert pd.read_csv(io.StringIO(texts["table.csv"]))["Arm"][0] == "'=50%"


def test_a_bad_arm_is_named_before_anything_runs(tmp_path):
    (tmp_path / "mine.toml").write_text('recipe = "mixnorm"\n[arms]\nTypo = { dnm = false }')
    with pytest.raises(reid.ReidError, match=r"arm 'Typo' .* Did you mean 'dmn'"):
        read_study(tmp_path / "mine.toml")
