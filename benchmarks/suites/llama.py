"""A whole Llama in transformers, with random weights, under our attention and under PyTorch's."""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from paper2kernel import ops
from paper2kernel.bench.case import Call, Case

from ..model_calls import DOCUMENTS

CLAIMS: list[str] = []

IMPLEMENTATIONS = {"ours": "paper2kernel", "SDPA": "sdpa"}
SIZES = {
    "num_hidden_layers": 8, "hidden_size": 2048, "intermediate_size": 5632, "num_attention_heads": 16,
    "num_key_value_heads": 4, "vocab_size": 32000, "max_position_embeddings": 16384,
}  # fmt: skip


def training_step(model: Any, tokens: Tensor, **inputs: Tensor) -> Tensor:
    """Both passes. Returns a gradient that has come through every layer's attention."""
    model.zero_grad()
    labels = tokens.masked_fill(inputs["attention_mask"] == 0, -100) if "attention_mask" in inputs else tokens
    model(tokens, labels=labels, use_cache=False, **inputs).loss.backward()
    return model.model.layers[0].self_attn.q_proj.weight.grad


def generate(model: Any, prompt: Tensor, new: int = 48) -> Tensor:
    """Returns the logits of the last step. The tokens are dictated, or one near tie would part the two texts."""
    text = torch.arange(new, device="cuda")[:, None] == torch.arange(SIZES["vocab_size"], device="cuda")

    def dictate(tokens: Tensor, scores: Tensor) -> Tensor:
        return text[tokens.shape[1] - prompt.shape[1]][None].float()

    settings = {"max_new_tokens": new, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    return model.generate(prompt, logits_processor=[dictate], **settings).logits[-1]


def wall_seconds(call: Call) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def case(name: str, model: Any, job: Callable[[Any], Tensor], rounds: int | None = None) -> Case:
    """Float64 would not fit, so results are compared with SDPA's. Both are in bf16, through eight layers."""

    def under(implementation: str) -> Tensor:
        model.config._attn_implementation = implementation
        return job(model)

    expected = cache(lambda: under("sdpa").float())
    calls = {who: partial(partial, under, implementation) for who, implementation in IMPLEMENTATIONS.items()}
    error = lambda x: float((x - expected()).norm() / expected().norm())  # noqa: E731
    return Case({"job": name}, calls, error, tolerance=0.05, meter=wall_seconds, rounds=rounds)


def cases() -> Iterator[Case]:
    if not find_spec("transformers"):
        return
    import transformers

    ops.register_transformers()
    config = transformers.LlamaConfig(**SIZES, eos_token_id=None)
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    tokens = torch.randint(SIZES["vocab_size"], (4, 8192), device="cuda")
    real = torch.arange(8192, device="cuda") < torch.tensor([[8192], [3000], [6460], [4730]], device="cuda")
    positions = torch.cat([torch.arange(length, device="cuda") for length in DOCUMENTS])[None]

    yield case("training", model, partial(training_step, tokens=tokens))
    yield case("training, padded", model, partial(training_step, tokens=tokens, attention_mask=real.long()))
    yield case("training, packed", model, partial(training_step, tokens=tokens[:2].view(1, -1), position_ids=positions))
    yield case("generate", model, partial(generate, prompt=tokens[:1, :1024]), rounds=25)  # the host's speed drifts
