"""A causal Hugging Face model, asked for its next token: step by step, or all along one text."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from transformers.cache_utils import DynamicCache, DynamicLayer

from choicegym.studies.language.long_cache import ATTENTION, roomy_cache
from choicegym.support.arrays import Floats

_CACHE_NAMES = ("cache", "past_key_values", "cache_params")


class Network:
    """Its answers are the log probabilities of given tokens, among the whole vocabulary."""

    def __init__(self, source: str, device: str, dtype: str | None) -> None:
        try:
            self._device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError, ImportError) as error:
            raise ValueError(f"PyTorch cannot use the device {device!r}: {error}") from error
        # A model's own code never runs, and neither do pickled weights.
        safely = {"trust_remote_code": False}
        try:
            config = transformers.AutoConfig.from_pretrained(source, **safely)
            causal = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            masked = any(name.endswith("MaskedLM") for name in config.architectures or ())
            if config.is_encoder_decoder or masked or type(config) not in causal:
                raise ValueError(
                    f"It is a {config.model_type} model, which does not continue text."
                )
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(source, **safely)
            # Half precision is slow on most CPUs, and too coarse for a likelihood.
            dtype = dtype or ("float32" if self._device.type == "cpu" else "auto")
            self._model = transformers.AutoModelForCausalLM.from_pretrained(
                source, config=config, dtype=dtype, use_safetensors=True, **safely
            )
        except (OSError, ValueError, AttributeError) as error:
            cause = str(error)
            if "trust_remote_code" in cause:
                cause = "It needs code of its own, which choicegym never runs."
            raise ValueError(f"Cannot load the language model {source}. {cause}") from error
        self._model.to(self._device).eval()
        self._takes = set(inspect.signature(self._model.forward).parameters)
        self._config = config.get_text_config()
        self.context: int | None = getattr(self._config, "max_position_embeddings", None)
        # Its name differs between architectures, and between releases of transformers.
        self.cache_name = next((name for name in _CACHE_NAMES if name in self._takes), None)
        self.precision = float(torch.finfo(self._model.dtype).eps)
        is_default = getattr(self._model.config, "_attn_implementation", None) == "sdpa"
        if is_default and self.skips_padding and self._model.is_backend_compatible():
            self._model.set_attn_implementation(ATTENTION)

    @property
    def skips_padding(self) -> bool:
        """Whether masked tokens inside a row leave no trace, which a batch needs.

        They do leave one in a sliding window, a recurrent state, or positions that are counted.
        """
        plain = all(type(one) is DynamicLayer for one in DynamicCache(config=self._config).layers)
        return plain and "position_ids" in self._takes and not hasattr(self._config, "window_size")

    def along(
        self, tokens: Sequence[int], places: Sequence[int], wanted: Sequence[Sequence[int]]
    ) -> list[Floats]:
        """In one pass over `tokens`, what follows each of these places."""
        ids, at = self._tensor([tokens]), self._tensor(places)
        if "logits_to_keep" in self._takes:
            logits = self._run(input_ids=ids, use_cache=False, logits_to_keep=at).logits[0]
        else:
            logits = self._run(input_ids=ids, use_cache=False).logits[0, at]
        return _pick(logits, wanted)

    def step(
        self,
        memory: dict[str, Any],
        pieces: Sequence[Sequence[int]],
        wanted: Sequence[Sequence[int]],
    ) -> list[Floats]:
        """Add a piece to each row of a batch. `memory` starts empty, and keeps the rows' cache."""
        width = max(map(len, pieces))
        ids = self._tensor([[0] * (width - len(piece)) + list(piece) for piece in pieces])
        mask = self._tensor([[0] * (width - len(piece)) + [1] * len(piece) for piece in pieces])
        if memory:
            mask = torch.cat([memory["attention_mask"], mask], dim=1)
        elif self.skips_padding:
            memory[str(self.cache_name)] = roomy_cache()
        memory["attention_mask"] = mask
        optional = {"position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, -width:]}
        optional |= {"logits_to_keep": self._tensor([width - 1])}
        taken = {name: value for name, value in optional.items() if name in self._takes}
        output = self._run(input_ids=ids, use_cache=True, **memory, **taken)
        memory[str(self.cache_name)] = output[self.cache_name]
        return _pick(output.logits[:, -1], wanted)

    def _run(self, **arguments: Any) -> Any:
        with torch.inference_mode():
            return self._model(**arguments)

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._device)


def _pick(logits: torch.Tensor, wanted: Sequence[Sequence[int]]) -> list[Floats]:
    logs = logits.float().log_softmax(dim=-1)
    picked = torch.cat([row[list(tokens)] for row, tokens in zip(logs, wanted, strict=True)])
    ends = np.cumsum([len(tokens) for tokens in wanted])
    return np.split(picked.cpu().numpy().astype(float), ends[:-1])
