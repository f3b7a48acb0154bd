"""Batch normalisation of groups of rows on the native kernel, without copying the rows apart and together."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.modules.batchnorm import _BatchNorm


def grouped_batch_norm(
    layer: _BatchNorm, batch: Tensor, sizes: Sequence[int], groups: Sequence[Sequence[int]]
) -> Tensor:
    """Equals calling `layer` in training mode on each group in turn.

    The batch is a row of blocks with the given sizes, and a group is a sorted list of block numbers.
    """
    edges = list(pairwise(accumulate(sizes, initial=0)))
    spans = [_merged([edges[block] for block in group]) for group in groups]
    if min(sum(sizes[block] for block in group) for group in groups) * batch[0, 0].numel() < 2:
        raise ValueError("Each group of domains needs more than one value a channel in training.")
    momenta = [layer.momentum or 0.0] * len(groups)
    if layer.num_batches_tracked is not None:
        if layer.momentum is None:
            momenta = [1 / (int(layer.num_batches_tracked) + turn + 1) for turn in range(len(groups))]
        layer.num_batches_tracked.add_(len(groups))
    if not batch.is_contiguous(memory_format=torch.channels_last if batch.dim() == 4 else torch.contiguous_format):
        batch = batch.contiguous()
    normalised: Tensor = _GroupedNorm.apply(batch, layer.weight, layer.bias, layer, spans, momenta)
    return normalised


def _merged(edges: list[tuple[int, int]]) -> list[slice]:
    spans: list[slice] = []
    for start, stop in edges:
        spans.append(slice(spans.pop().start if spans and spans[-1].stop == start else start, stop))
    return spans


def _gather(batch: Tensor, spans: list[slice]) -> Tensor:
    return batch[spans[0]] if len(spans) == 1 else torch.cat([batch[span] for span in spans])


def _scatter(rows: Tensor, batch: Tensor, spans: list[slice]) -> None:
    for span, part in zip(spans, rows.split([span.stop - span.start for span in spans]), strict=True):
        batch[span].copy_(part)


def _moment_type(rows: Tensor, weight: Tensor | None, layer: _BatchNorm) -> torch.dtype:
    """What the native kernels keep a batch's mean and deviation in."""
    if rows.is_cuda:
        return torch.promote_types(rows.dtype, torch.float32)
    return next(tensor.dtype for tensor in (weight, layer.running_mean, rows) if tensor is not None)


class _GroupedNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        batch: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        layer: _BatchNorm,
        groups: list[list[slice]],
        momenta: list[float],
    ) -> Tensor:
        output = torch.empty_like(batch)
        ctx.moments = []
        for spans, momentum in zip(groups, momenta, strict=True):
            given = _gather(batch, spans)
            # One span is written straight into its place.
            rows = output[spans[0]] if len(spans) == 1 else torch.empty_like(given)
            moments = given.new_empty((2, given.shape[1]), dtype=_moment_type(given, weight, layer)).unbind()
            running = layer.running_mean, layer.running_var
            torch.native_batch_norm(given, weight, bias, *running, True, momentum, layer.eps, out=(rows, *moments))
            if len(spans) > 1:
                _scatter(rows, output, spans)
            ctx.moments.append(moments)
        ctx.save_for_backward(batch, weight)
        ctx.groups, ctx.eps = groups, layer.eps
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        batch, weight = ctx.saved_tensors
        result = torch.empty_like(batch)
        affine = []
        for spans, moments in zip(ctx.groups, ctx.moments, strict=True):
            rows, *of_affine = torch.ops.aten.native_batch_norm_backward(
                _gather(gradient, spans),
                _gather(batch, spans),
                weight,
                None,
                None,
                *moments,
                True,
                ctx.eps,
                [True, *ctx.needs_input_grad[1:3]],
            )
            _scatter(rows, result, spans)
            affine.append(of_affine)
        summed = (None if parts[0] is None else sum(parts[1:], parts[0]) for parts in zip(*affine, strict=True))
        return result, *summed, None, None, None
