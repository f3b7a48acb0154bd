import pytest
import torch

from reid_engine.methods import METHODS
from reid_engine.methods.pools import Pools
from reid_engine.training.overrides import load_recipe
from reid_engine.training.plan import make_plan
from tests.support import random_network


@pytest.fixture
def build(toy_settings):
    """The method of a recipe's last stage, on the toy data."""

    def method(name, starts=1, **overrides):
        plan = make_plan(load_recipe(name, toy_settings(name) | overrides))
        sources, model = [part.records for part in plan.sources], plan.recipe.model
        pools = Pools(sources, plan.unlabelled, model, torch.device("cpu"), "fp32")
        settings = list(plan.recipe.stages.values())[-1]
        networks = [random_network(**model.spec(len(sources)).model_dump()) for _ in range(starts)]
        return METHODS[settings.method](settings, pools, networks).train()

    return method
