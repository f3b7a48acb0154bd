import copy
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from reid_engine import ReidError
from reid_engine.nn import DomainMixNorm, Grouping, batch_domains, convert_to_dmn

THREE = [0] * 4 + [1] * 4 + [2] * 4


def forced(partition, channels=3):
    layer = DomainMixNorm(channels)
    layer.forced_partition = partition
    return layer


def shares(grouping, domains, key=lambda partition: tuple(sorted(partition)), draws=6000):
    counts = Counter(key(grouping.draw(list(range(domains)))) for _ in range(draws))
    return {kind: count / draws for kind, count in counts.items()}


@pytest.mark.parametrize("partition", [((0, 2), (1,)), ((2,), (0,), (1,)), ((1, 2), (0,)), ((0, 1, 2),)])
@pytest.mark.parametrize("shape", [(3,), (3, 5), (3, 4, 2), "channels last"])
@pytest.mark.parametrize("momentum", [0.1, None])
def test_equals_stock_batch_norm_called_group_by_group(partition, shape, momentum, device):
    batch = (
        torch.randn(12, 3, 4, 2).to(memory_format=torch.channels_last)
        if shape == "channels last"
        else torch.randn(12, *shape)
    )
    batch, labels = batch.to(device).requires_grad_(), torch.tensor(THREE)
    stock = (nn.BatchNorm2d if batch.dim() == 4 else nn.BatchNorm1d)(3, momentum=momentum).to(device)
    nn.init.normal_(stock.weight), nn.init.normal_(stock.bias)
    layer = convert_to_dmn(copy.deepcopy(stock))
    layer.forced_partition = partition
    expected = torch.zeros_like(batch)
    for group in partition:
        rows = torch.isin(labels, torch.tensor(group))
        expected[rows] = stock(batch[rows])
    with batch_domains(labels):
        found = layer(batch)
    upstream = torch.randn(batch.shape, device=device)
    assert_close(found, expected)
    assert_close(
        torch.autograd.grad(found, [batch, layer.weight, layer.bias], upstream),
        torch.autograd.grad(expected, [batch, stock.weight, stock.bias], upstream),
        atol=1e-4,
        rtol=1e-4,
    )
    assert_close(layer.state_dict(), stock.state_dict())


def test_mixed_precision_gradients_follow_full_precision(device):
    layer, batch = forced(((0, 2), (1,)), 8).to(device), torch.randn(12, 8, 4, 4, device=device)
    upstream, gradients = torch.randn_like(batch), []
    for dtype in (torch.float32, torch.bfloat16):
        rows = batch.to(dtype, memory_format=torch.channels_last).requires_grad_()
        with batch_domains(THREE):
            gradients.append(torch.autograd.grad(layer(rows), rows, upstream.to(dtype))[0].float())
    assert_close(*gradients, atol=0.05, rtol=0.05)


def test_long_run_variance_leaves_out_the_spread_between_groups():
    layer, labels = DomainMixNorm(1, momentum=None), torch.arange(3).repeat_interleave(200)
    with batch_domains(labels):
        for _ in range(1500):
            layer(torch.randn(600, 1) + 3 * labels[:, None])
    assert layer.running_var.item() == pytest.approx(1.9, abs=0.12)
    assert layer.running_mean.item() == pytest.approx(3, abs=0.05)


def test_three_domains_are_alone_half_the_time():
    pairs = [((0, 1), (2,)), ((0, 2), (1,)), ((0,), (1, 2))]
    assert shares(Grouping(), 3) == pytest.approx({((0,), (1,), (2,)): 1 / 2} | dict.fromkeys(pairs, 1 / 6), abs=0.025)


def test_five_domains_take_four_shapes():
    found = shares(Grouping(), 5, lambda partition: tuple(map(len, partition)))
    assert found == pytest.approx(dict.fromkeys([(1, 1, 1, 1, 1), (2, 2, 1), (3, 2), (4, 1)], 1 / 4), abs=0.025)


def test_switches_bound_and_fix_the_group_size():
    assert shares(Grouping(max_group=3), 3)[((0, 1, 2),)] == pytest.approx(1 / 3, abs=0.025)
    assert shares(Grouping(fixed_group=1), 3, draws=50) == {((0,), (1,), (2,)): 1}


@pytest.mark.parametrize(("shared", "kinds"), [(True, 1), (False, 4)])
def test_layers_draw_independently_unless_shared(shared, kinds):
    network = convert_to_dmn(nn.Sequential(*(nn.BatchNorm1d(3) for _ in range(60))), Grouping(shared=shared))
    with batch_domains(THREE):
        network(torch.randn(12, 3))
    assert len({tuple(sorted(layer.last_partition)) for layer in network}) == kinds


def test_one_domain_is_plain_batch_norm_and_two_warn():
    batch = torch.randn(8, 3)
    with batch_domains([5] * 8):
        assert_close(DomainMixNorm(3)(batch), nn.BatchNorm1d(3)(batch))
    with batch_domains([0] * 4 + [1] * 4), pytest.warns(UserWarning, match="nothing is random"):
        DomainMixNorm(3)(batch)


def test_changing_one_domain_alters_only_its_group():
    batch = torch.randn(12, 3)
    changed = batch + torch.tensor(THREE)[:, None].eq(0) * 5
    with batch_domains(THREE):
        moved = (forced(((0, 2), (1,)))(batch) != forced(((0, 2), (1,)))(changed)).all(1)
    assert moved.tolist() == [True] * 4 + [False] * 4 + [True] * 4


@given(st.permutations(range(12)))
def test_permuting_rows_with_their_labels_permutes_the_output(order):
    batch = torch.randn(12, 3, 2, 2)
    with batch_domains(THREE):
        expected = forced(((0, 2), (1,)))(batch)[order]
    with batch_domains(torch.tensor(THREE)[order]):
        assert_close(forced(((0, 2), (1,)))(batch[order]), expected)


def test_works_in_a_users_own_network_and_evaluates_as_before():
    plain = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4, affine=False), nn.Flatten(), nn.BatchNorm1d(16))
    network, batch = convert_to_dmn(copy.deepcopy(plain)), torch.randn(12, 3, 4, 4)
    with pytest.raises(ReidError, match="batch_domains"):
        network(batch)
    with batch_domains(THREE):
        network(batch).pow(3).sum().backward()
    assert network[0].weight.grad.abs().sum() > 0
    plain.load_state_dict(network.state_dict())
    assert torch.equal(network.eval()(batch), plain.eval()(batch))
