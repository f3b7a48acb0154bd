import copy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import reid_engine as reid
from reid_engine.methods.mutual_teaching import MutualTeaching
from reid_engine.nn import DomainExperts, batch_domains
from reid_engine.training.overrides import load_recipe
from tests.support import assert_same_tensors


def ready(method):
    method.begin()
    method.before_epoch(0, torch.optim.Adam(method.parameters()))
    return method, method.batch(np.random.default_rng(0))


@pytest.mark.parametrize(("overrides", "total"), [({}, 8), ({"mmd": False, "cmmd": False}, 6)])
def test_equation_18_with_every_term_at_one(build, monkeypatch, overrides, total):
    method, batch = ready(build("demo-mefe", **overrides))
    terms = MutualTeaching.student_terms
    monkeypatch.setattr(MutualTeaching, "student_terms", lambda *given: dict.fromkeys(terms(*given), torch.tensor(1.0)))
    assert sum(method(batch).values()).item() == pytest.approx(total)


def test_a_teacher_is_the_mean_of_its_student_until_the_momentum_takes_over(build):
    method, found = build("demo-mefe", teacher_momentum=0.75), []
    for step, value in enumerate([4.0, 8, 0, 8, 25]):
        torch.nn.init.constant_(method.students[1].network.backbone.conv1.weight, value)
        method.after_step(step)
        found.append(method.teachers[1].network.backbone.conv1.weight.mean().item())
    assert found == pytest.approx([4, 6, 4, 5, 0.75 * 5 + 0.25 * 25])


def test_teachers_get_no_gradient_but_their_buffers_move(build):
    method, batch = ready(build("demo-mefe"))
    before = copy.deepcopy(dict(method.teachers[0].named_buffers()))
    sum(method(batch).values()).backward()
    assert all(parameter.grad is None for teacher in method.teachers for parameter in teacher.parameters())
    assert [name for name, now in method.teachers[0].named_buffers() if now.equal(before[name])] == [
        "network.pixel_scale",
        "network.pixel_shift",
    ]


def test_teacher_two_teaches_student_one_alone(build):
    method, batch = ready(build("demo-mefe", starts=2))

    def observed():
        losses = method(batch)
        weights = [student.network.backbone.conv1.weight for student in method.students]
        return losses, torch.autograd.grad(sum(losses.values()), weights)

    losses, gradients = observed()
    torch.nn.init.normal_(method.teachers[1].network.backbone.conv1.weight)
    new_losses, new_gradients = observed()
    assert {name for name in losses if losses[name] != new_losses[name]} == {name for name in losses if "soft" in name}
    assert [old.equal(new) for old, new in zip(gradients, new_gradients, strict=True)] == [False, True]


def test_the_target_starts_as_a_copy_and_recalibration_changes_only_its_buffers(build):
    method = build("demo-mefe")
    network = method.students[0].network
    layers = {name: layer for name, layer in network.named_modules() if isinstance(layer, DomainExperts)}
    assert {"neck", "fused_neck", "backbone.layer1.0.bn1"} <= layers.keys()
    for layer in layers.values():
        assert_same_tensors(layer[3].state_dict(), layer[0].state_dict())
    before = copy.deepcopy(network.state_dict())
    method.begin()
    changed = {name for name, tensor in network.state_dict().items() if not tensor.equal(before[name])}
    target_buffers = {f"{name}.3.{key}" for name, layer in layers.items() for key, _ in layer[3].named_buffers()}
    assert changed == target_buffers | {"graph.running_centres", "graph.running_edge"}
    assert network.graph.running_centres[:3].equal(before["graph.running_centres"][:3])


def test_outliers_and_unused_classifier_rows_take_no_part(build):
    method, _ = ready(build("demo-mefe"))
    labels = np.where(np.arange(48) < 12, np.arange(48) // 4, -1)
    method.pseudo_labels.use(labels)
    for seed in range(20):
        rows, drawn, domains = method.draw(np.random.default_rng(seed))
        assert np.array_equal(drawn[domains == 3] - 24, labels[rows[domains == 3] - 144])
        assert drawn[domains == 3].min() >= 24
    batch = method.batch(np.random.default_rng(0))
    before = method(batch)
    for heads in method.all_four:
        for weights in heads.classifiers:
            weights.data[27:] = 99
    assert_close(method(batch), before)


def test_each_head_is_reset_from_its_own_feature_space(build):
    method, _ = ready(build("demo-mefe"))
    rows = method.pools.target.rows[method.pseudo_labels.labels == 0]
    with torch.no_grad(), batch_domains([3] * len(rows)):
        features = method.teachers[0].network.eval()(method.pools.bank[rows])
    for space, weights in zip((features.necked, features.embedding), method.students[1].classifiers, strict=True):
        mean = torch.nn.functional.normalize(space).mean(0)
        assert_close(weights[24], mean / mean.norm(), atol=1e-4, rtol=0)


def test_scrambling_the_targets_labels_changes_no_weight(toy_adaptation, tmp_path):
    scrambled = Path(shutil.copytree(toy_adaptation["target"], tmp_path / "scrambled"))
    files = sorted((scrambled / "bounding_box_train").iterdir())
    for number, (path, person) in enumerate(zip(files, np.random.default_rng(0).permutation(48) % 7, strict=True)):
        path.rename(path.with_name(f"{person + 20:04}{path.name[4:7]}s9_{number}.png"))
    for path in [*(scrambled / "query").iterdir(), *(scrambled / "bounding_box_test").iterdir()]:
        path.write_bytes(b"training must not need this")
    targets = [toy_adaptation["target"], scrambled, scrambled / "bounding_box_train"]
    first, *others = (
        reid.train("demo-mefe", tmp_path / str(index), **toy_adaptation | {"target": target, "device": "cpu"})
        for index, target in enumerate(targets)
    )
    for other in others:
        assert_same_tensors(first.checkpoint.weights, other.checkpoint.weights)


def test_too_few_clusters_stop_with_the_counts(build):
    with pytest.raises(reid.ReidError, match=r"found 1 pseudo-identities and 0 outliers among 48 .* Lower eps"):
        ready(build("demo-mefe", eps=1.0))


@pytest.mark.parametrize("name", ["identities", "images", "target_identities"])
def test_a_batch_needs_two_people_and_two_images_of_each(name):
    with pytest.raises(reid.ReidError, match=name):
        load_recipe("mefe", {name: 1})
