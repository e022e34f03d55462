"""A transformers model in this process, on CUDA, MPS or the CPU."""

from __future__ import annotations

import threading
from functools import cache
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DynamicCache,
)

from rulellm.llm import Messages, ModelError
from rulellm.vectors import fast_dtype, load_model


class Local:
    def __init__(self, name: str) -> None:
        self.name = name
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        device = accelerator.type if accelerator else "cpu"
        self._translates = load_model(AutoConfig.from_pretrained, name).is_encoder_decoder
        kind = AutoModelForSeq2SeqLM if self._translates else AutoModelForCausalLM
        self._tokenizer: Any = load_model(AutoTokenizer.from_pretrained, name)
        self._model: Any = load_model(kind.from_pretrained, name, dtype=fast_dtype(device))
        self._model.to(device).eval()
        self._lock = threading.Lock()
        self._seen: list[int] = []
        self._cache: Any = None

    def _tokens(self, messages: Messages) -> list[int]:
        if self._tokenizer.chat_template:
            text = self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
            )
            return list(self._tokenizer(text, add_special_tokens=False).input_ids)
        turns = (
            f"Answer: {m['content']}\n" if m["role"] == "assistant" else m["content"]
            for m in messages
        )
        return list(self._tokenizer("\n".join([*turns, "Answer:"])).input_ids)

    def _reuse(self, tokens: list[int]) -> dict[str, Any]:
        """Keep the last prompt's keys and values as far as this one agrees, and draft from the prompt."""
        fresh = DynamicCache(config=self._model.config)
        if self._translates or any(fresh.is_sliding) or getattr(self._model, "_is_stateful", False):
            return {}
        shared = next(
            (i for i, (a, b) in enumerate(zip(self._seen, tokens[:-1], strict=False)) if a != b),
            min(len(self._seen), len(tokens) - 1),
        )
        self._seen = []
        if shared:
            self._cache.crop(shared - self._cache.get_seq_length())
        else:
            self._cache = fresh
        return {"cache": self._cache, "prompt_lookup_num_tokens": 10}

    def reply(self, messages: Messages, max_tokens: int) -> str:
        with self._lock, torch.inference_mode():
            try:
                tokens = self._tokens(messages)
                inputs = torch.tensor([tokens], device=self._model.device)
                output = self._model.generate(
                    inputs,
                    attention_mask=torch.ones_like(inputs),
                    max_new_tokens=max_tokens,
                    do_sample=False,
                    pad_token_id=self._tokenizer.eos_token_id,
                    **self._reuse(tokens),
                )[0]
            except Exception as error:  # any architecture may be named, and each fails its own way
                raise ModelError(f"{type(error).__name__}: {error}") from error
            self._seen = tokens
            text = str(
                self._tokenizer.decode(
                    output[0 if self._translates else len(tokens) :], skip_special_tokens=True
                )
            )
            return text if self._tokenizer.chat_template else text.strip().partition("\n")[0]


@cache
def load(name: str) -> Local:
    return Local(name)
