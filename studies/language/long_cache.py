"""A few new tokens on a long cache, without copying it, through transformers' extension points.

By default each step copies the cache to append to it, and again for each head that shares its keys.
On a CPU that is over half of the time.
"""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.cache_utils import Cache, DynamicLayer

ATTENTION = "choicegym_stacked"
_DEFAULT = AttentionInterface()["sdpa"]


class _RoomyLayer(DynamicLayer):  # type: ignore[misc]
    """Its keys and values are the filled part of tensors that have room to spare."""

    _room: tuple[torch.Tensor, ...] = ()

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> Any:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        start = self.get_seq_length()
        end = start + keys.shape[-2]
        if not self._room or end > self._room[0].shape[-2]:
            size = end + max(end // 4, 256)
            larger = tuple(x.new_empty(*x.shape[:-2], size, x.shape[-1]) for x in (keys, values))
            for new, old in zip(larger, self._room, strict=False):
                new[..., :start, :] = old[..., :start, :]
            self._room = larger
        for room, added in zip(self._room, (keys, values), strict=True):
            room[..., start:end, :] = added
        self.keys, self.values = (room[..., :end, :] for room in self._room)
        return self.keys, self.values


def roomy_cache() -> Any:
    return Cache(layer_class_to_replicate=_RoomyLayer)


def _stacked(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **settings: Any
) -> Any:
    """Attention in which the heads that share keys are stacked as more queries."""
    batch, heads, length, size = query.shape
    sharing, mask = heads // key.shape[1], attention_mask
    biased = any(settings.get(name) is not None for name in ("position_bias", "softcap"))
    if sharing == 1 or mask is None or mask.shape[1] != 1 or biased:
        return _DEFAULT(module, query, key, value, mask, **settings)
    output = torch.nn.functional.scaled_dot_product_attention(
        query.reshape(batch, -1, sharing * length, size),
        key,
        value,
        mask.repeat(1, 1, sharing, 1),
        scale=settings.get("scaling"),
    )
    return output.reshape(batch, heads, length, -1).transpose(1, 2).contiguous(), None


AttentionInterface.register(ATTENTION, _stacked)
AttentionMaskInterface.register(ATTENTION, AttentionMaskInterface()["sdpa"])
