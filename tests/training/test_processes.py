"""Training as separate processes: killed at random, and on two ranks."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import reid_engine as reid
from reid_engine.training.overrides import load_recipe
from reid_engine.training.plan import make_plan
from reid_engine.training.run_folder import RunFolder
from tests.support import assert_same_tensors

KILLS = int(os.environ.get("REID_KILLS", 2))


@pytest.fixture(params=["demo-mixnorm", "demo-mefe", "mefe-plus-cpu"])
def recipe(request, toy_settings):
    return load_recipe(request.param, toy_settings(request.param) | {"device": "cpu"})


def interrupt(run, number, after_step, delay):
    """Resumes the run and signals it soon after it has logged a step. Returns its exit code."""
    with subprocess.Popen([sys.executable, "-m", "reid_engine", "resume", str(run.path)]) as process:
        began = time.time()
        while process.poll() is None:
            fresh = run.state_file.exists() and run.state_file.stat().st_mtime > began
            if fresh and max((row["step"] for row in run.metrics()), default=0) >= after_step:
                time.sleep(delay)
                process.send_signal(number)
                break
            time.sleep(0.01)
    return process.returncode


def test_a_run_killed_at_random_moments_ends_with_the_same_weights(recipe, tmp_path):
    recipe = load_recipe(recipe, {"steps": 20 * KILLS, "score_every": 0})
    unbroken, chance = reid.train(recipe, tmp_path / "unbroken"), random.Random(0)
    run = make_plan(load_recipe(recipe, {"save_seconds": 0})).create_run(tmp_path / "killed")
    assert interrupt(run, signal.SIGINT, 1, 0) == 1
    assert run.status().state == "stopped"
    for kill in range(1, KILLS + 1):
        step = 0.6 * recipe.total_steps * kill / KILLS
        assert interrupt(run, signal.SIGKILL, step, chance.uniform(0, 0.1)) == -signal.SIGKILL
        assert run.status().state == "crashed"
    assert_same_tensors(reid.resume(run.path).checkpoint.weights, unbroken.checkpoint.weights)


def test_two_ranks_draw_apart_and_end_together(recipe, tmp_path):
    (tmp_path / "recipe.toml").write_text(load_recipe(recipe, {"devices": 2}).to_toml())
    script = Path(__file__).with_name("observed_rank.py")
    subprocess.run([sys.executable, script, tmp_path], check=True, timeout=300)
    first, second = (torch.load(tmp_path / f"rank{rank}.pt", weights_only=False) for rank in (0, 1))
    assert first["rows"] != second["rows"]
    assert_same_tensors(first["tensors"], second["tensors"])
    assert first["pseudo_labels"] == second["pseudo_labels"]
    np.testing.assert_array_equal(first["sharded"], first["unsharded"])
    np.testing.assert_array_equal(second["sharded"], first["unsharded"])
    model = reid.load_model(tmp_path / "run", "cpu")
    assert model.card.training["global_batch"] == 2 * model.card.training["batch"]
    assert model.card.training["images_a_domain"] == 4
    if "groups" in model.card.records:
        assert first["groups"] != second["groups"]
        assert json.dumps(model.card.records["groups"]["counts"]) == json.dumps(first["counts"])
    logged = [row["values"]["mAP"] for row in RunFolder(tmp_path / "run").metrics() if row["kind"] == "scores"]
    assert logged[-1] == pytest.approx(reid.evaluate(model, recipe.target).mAP)
