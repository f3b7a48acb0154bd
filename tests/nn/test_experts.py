import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import leaky_relu
from torch.testing import assert_close

from reid_engine.nn import IBN, MIBN, DomainStyle, GraphRelation, batch_domains, convert_to_experts
from reid_engine.nn.instance_norms import InstanceNorm, start_from

LABELS = [0] * 3 + [1] * 4 + [2] * 2


def test_instance_norm_equals_the_stock_layer(device):
    stock, ours = nn.InstanceNorm2d(4, affine=True).to(device), InstanceNorm(4).to(device)
    nn.init.normal_(stock.weight), nn.init.normal_(stock.bias)
    ours.load_state_dict(stock.state_dict())
    maps = torch.randn(3, 4, 5, 2, device=device, requires_grad=True)
    assert_close(ours(maps), stock(maps))
    assert_close(*(torch.autograd.grad(layer(maps).sin().sum(), maps) for layer in (ours, stock)))


@pytest.mark.parametrize("kind", [IBN, MIBN])
def test_the_second_half_starts_as_the_pretrained_layer(kind):
    pretrained, layer, maps = nn.BatchNorm2d(6), kind(6), torch.randn(4, 6, 3, 3)
    nn.init.normal_(pretrained.weight), nn.init.normal_(pretrained.bias), pretrained(3 * maps + 1)
    start_from(layer, pretrained.state_dict())
    assert_close(layer.eval()(maps)[:, 3:], pretrained.eval()(maps)[:, 3:])


def test_halving_mibn_trains_the_same_as_the_papers_sum():
    layer, maps = MIBN(6), torch.randn(8, 6, 4, 4)
    rest_of_block = nn.Sequential(nn.ReLU(), nn.Conv2d(6, 6, 3, bias=False), nn.BatchNorm2d(6, eps=1e-9))
    assert_close(rest_of_block(layer(maps)), rest_of_block(layer.ibn(maps) + layer.bn(maps)), atol=1e-4, rtol=0)


def test_experts_start_equal_and_an_idle_one_is_left_alone():
    (experts,) = network = convert_to_experts(nn.Sequential(MIBN(4, "domain")), 2)
    before = copy.deepcopy(experts[1].state_dict())
    assert_close(experts[0].state_dict(), before, atol=0, rtol=0)
    optimiser = torch.optim.Adam(network.parameters(), 0.1, weight_decay=0.1)
    with batch_domains([0] * 4):
        network(torch.randn(4, 4, 3, 3)).pow(3).sum().backward()
    optimiser.step()
    assert_close(experts[1].state_dict(), before, atol=0, rtol=0)
    assert not torch.equal(experts[0].bn.weight, before["bn.weight"])


def test_dsi_gives_every_image_its_domains_mean_style():
    maps = torch.randn(5, 3, 8, 4) * torch.rand(5, 3, 1, 1).add(1) + torch.randn(5, 3, 1, 1)
    styled = DomainStyle(3)(maps)
    assert_close(styled.mean((2, 3)), maps.mean((0, 2, 3)).expand(5, 3))
    assert_close(
        styled.std((2, 3), correction=0), maps.std((2, 3), correction=0).mean(0).expand(5, 3), atol=1e-4, rtol=0
    )
    assert_close(DomainStyle(3)(maps[:1]), maps[:1])


def test_dsi_gradients_flow_through_the_style_and_stay_finite():
    layer = DomainStyle(2, keep_affine=True).double()
    assert torch.autograd.gradcheck(layer, torch.randn(3, 2, 3, 2, dtype=torch.double, requires_grad=True))
    constant = torch.ones(2, 2, 3, 3, requires_grad=True)
    DomainStyle(2)(constant).pow(2).sum().backward()
    assert constant.grad.isfinite().all()


def graph(**options):
    module = GraphRelation(5, 3, **options)
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    return module


def dense_reference(module, features, labels):
    """Two layers on the whole graph of N images and D centres."""
    count, labels = len(features), torch.tensor(labels)
    centres = torch.stack([features[labels == domain].mean(0) for domain in range(3)])
    nodes = torch.cat([features, centres]) @ module.first.weight.T
    first, second = torch.eye(count + 3), torch.eye(count + 3)
    for d in range(3):
        scores = [module.attention.flatten() @ torch.cat([nodes[count + d], nodes[count + e]]) for e in range(3)]
        first[count + d, count:] = leaky_relu(torch.stack(scores), 0.2).softmax(0)
    for row, domain in enumerate(labels):
        second[row, count + domain] = torch.exp(-torch.dist(features[row], centres[domain]) / 8)
    hidden = leaky_relu(first @ nodes, 0.2)
    return features + leaky_relu(second / second.sum(1, keepdim=True) @ hidden @ module.second.weight.T, 0.2)[:count]


def test_gbr_equals_a_dense_graph(device):
    module, features = graph(), 4 * torch.randn(9, 5)
    expected = dense_reference(module, features, LABELS)
    with batch_domains(LABELS):
        assert_close(module.to(device)(features.to(device)).cpu(), expected, atol=1e-4, rtol=1e-4)


def test_gbr_starts_as_the_identity():
    features = torch.randn(9, 5)
    with batch_domains(LABELS):
        assert torch.equal(GraphRelation(5, 3)(features), features)


def test_zero_attention_is_a_plain_convolution_and_a_huge_sigma_a_constant_edge():
    attending, plain, features = graph(sigma=1e4), graph(attention=False, edge="constant"), torch.randn(9, 5)
    assert_close(attending.attention_weights(features[:3]).sum(1), torch.ones(3))
    plain.load_state_dict(attending.state_dict(), strict=False)
    nn.init.zeros_(attending.attention)
    with batch_domains(LABELS):
        assert_close(attending(features), plain(features))


def test_a_distance_of_eight_weighs_one_over_e():
    assert graph().edge_weights(torch.tensor([[8.0, 0, 0, 0, 0]]), torch.zeros(5)).item() == pytest.approx(
        0.367879, 1e-5
    )


def test_in_training_a_source_centre_reaches_the_target():
    module, features = graph(), 0.3 * torch.randn(9, 5)
    with batch_domains(LABELS):
        assert not torch.allclose(module(features)[-2:], module(torch.cat([features[:3] + 1, features[3:]]))[-2:])
