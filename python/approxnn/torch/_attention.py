"""PyTorch's attention as its products. The arguments have PyTorch's names."""

import functools
import math
from typing import Any

import torch
from torch import Tensor, nn

from approxnn.torch._functional import broadcast, linear, may_cut, parts
from approxnn.torch._products import Products, compare, mix
from approxnn.torch._site import Site
from approxnn.torch._tensors import as_type, check, result_type


def _attend(
    sites: tuple[Site, Site],
    operands: tuple[Tensor, Tensor, Tensor],
    mask: Tensor | None,
    scale: float,
    dropout: float,
) -> tuple[Tensor, Tensor]:
    """The result and the probabilities, in float32. A Boolean mask is true where it attends."""
    query, key, value = map(as_type, operands)
    scores = broadcast(query, key.mT, functools.partial(compare, sites[0])) * scale
    if mask is not None:
        scores = torch.where(mask, scores, -math.inf) if mask.dtype == torch.bool else scores + mask
    is_idle = scores.isneginf().all(-1, keepdim=True)  # a query with no key gives zeros
    # A sum in float32 would round differently with more masked keys, and move some codes.
    shares = scores.masked_fill(is_idle, 0).softmax(-1, torch.float64).float()
    shares = shares.masked_fill(is_idle, 0)
    if dropout > 0:
        shares = nn.functional.dropout(shares, dropout)
    return broadcast(shares, value, functools.partial(mix, sites[1])), shares


def scaled_dot_product_attention(
    products: Products,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    check("key", key, query)
    check("value", value, query)
    if enable_gqa:
        heads = query.shape[-3]
        key, value = (t.repeat_interleave(heads // t.shape[-3], -3) for t in (key, value))
    if hasattr(attn_mask, "_materialize"):  # one of torch.nn.attention.bias
        attn_mask = attn_mask._materialize(query.device)
    sites = products.next_site(), products.next_site()
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    queries, keys = query.shape[-2], key.shape[-2]

    def attend(rows: slice) -> Tensor:
        mask = attn_mask
        if mask is not None and mask.dim() > 1 and mask.shape[-2] > 1:
            mask = mask[..., rows, :]
        if is_causal:
            order = torch.arange(max(queries, keys), device=query.device)
            earlier = order[:keys] <= order[:queries][rows, None]
            hidden = False if mask is None or mask.dtype == torch.bool else -math.inf
            mask = earlier if mask is None else torch.where(earlier, mask, hidden)
        return _attend(sites, (query[..., rows, :], key, value), mask, scale, dropout_p)[0]

    # PyTorch's own kernels never hold all the scores. In training, each part would move the ranges.
    if may_cut(query, key, value, attn_mask) and not sites[0].module.training:
        each_query = 4 * math.prod(query.shape[:-2]) * keys  # there are several copies
        ys = [attend(rows) for rows in parts(queries, each_query)]
        y = ys[0] if len(ys) == 1 else torch.cat(ys, -2)
    else:
        y = attend(slice(None))
    return products.done(as_type(y, result_type(query)))


def multi_head_attention_forward(
    products: Products,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,  # only a hint, of what `attn_mask` holds
) -> tuple[Tensor, Tensor | None]:
    """Always six products: queries, keys, values, scores, their mixture, and the output."""
    if is_causal and attn_mask is None:
        raise RuntimeError("is_causal is a hint, and needs the causal mask as attn_mask")
    is_batched = query.dim() == 3
    inputs = [x if is_batched else x.unsqueeze(1) for x in (query, key, value)]
    batch = inputs[0].shape[1]
    weights: Any = q_proj_weight, k_proj_weight, v_proj_weight
    if in_proj_weight is not None and not use_separate_proj_weight:
        weights = in_proj_weight.chunk(3)
    biases = [None] * 3 if in_proj_bias is None else in_proj_bias.chunk(3)

    def by_head(x: Tensor) -> Tensor:
        """From [token, batch, features] to [batch, head, token, features]."""
        return torch.unflatten(x, 2, (num_heads, -1)).permute(1, 2, 0, 3)

    q, k, v = (
        by_head(linear(products.next_site(), *operands))
        for operands in zip(inputs, weights, biases, strict=True)
    )
    k = k if static_k is None else torch.unflatten(static_k, 0, (batch, num_heads))
    v = v if static_v is None else torch.unflatten(static_v, 0, (batch, num_heads))
    mask = _joined_masks(attn_mask, key_padding_mask, batch)
    keys = k.shape[2]
    if bias_k is not None and bias_v is not None:
        k = torch.cat([k, by_head(bias_k.expand(1, batch, -1))], 2)
        v = torch.cat([v, by_head(bias_v.expand(1, batch, -1))], 2)
    if add_zero_attn:
        k, v = (nn.functional.pad(each, (0, 0, 0, 1)) for each in (k, v))
    if mask is not None:
        mask = nn.functional.pad(mask, (0, k.shape[2] - keys))

    dropout, found = dropout_p if training else 0.0, None
    if need_weights:
        sites = products.next_site(), products.next_site()
        y, shares = _attend(sites, (q, k, v), mask, q.shape[-1] ** -0.5, dropout)
        found = as_type(shares.mean(1) if average_attn_weights else shares, q.dtype)
        found = found if is_batched else found.squeeze(0)
    else:
        y = scaled_dot_product_attention(products, q, k, v, mask, dropout)
    y = as_type(y, q.dtype).permute(2, 0, 1, 3).flatten(2)
    y = linear(products.next_site(), y, out_proj_weight, out_proj_bias)
    return products.done(y if is_batched else y.squeeze(1)), found


def _joined_masks(attention: Tensor | None, padding: Tensor | None, batch: int) -> Tensor | None:
    """What to add to the scores. Here a Boolean mask is true where a query does not attend."""
    masks = []
    if attention is not None:
        masks.append(
            attention if attention.dim() == 2 else torch.unflatten(attention, 0, (batch, -1))
        )
    if padding is not None:
        masks.append(padding.reshape(batch, 1, 1, -1))
    masks = [torch.where(m, -math.inf, 0.0) if m.dtype == torch.bool else m for m in masks]
    return functools.reduce(torch.add, masks) if masks else None
