"""`attn_implementation="paper2kernel"` in Hugging Face's models."""

import copy

import pytest
import torch

from paper2kernel import ops
from paper2kernel.testing import assert_matches, assert_rms_matches, device

transformers = pytest.importorskip("transformers")


@pytest.fixture(autouse=True)
def registered():
    ops.register_transformers()
    torch.manual_seed(0)


def using(implementation, model):
    model.set_attn_implementation(implementation)
    assert model.config._attn_implementation == implementation
    return model


def used_our_kernels(tensor):
    """Whether one of our operators is in the tensor's autograd graph."""
    seen, nodes = set(), [tensor.grad_fn]
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen:
            seen.add(node)
            nodes += [parent for parent, _ in node.next_functions]
    return any(node.name() == "attentionBackward" for node in seen)


def llama(**sizes):
    config = transformers.LlamaConfig(num_hidden_layers=2, num_attention_heads=4, num_key_value_heads=2, **sizes)
    return transformers.LlamaForCausalLM(config).to(device())


def test_distilgpt2_gives_eager_attentions_logits_and_text_on_a_left_padded_batch():
    name = "distilbert/distilgpt2"
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left", pad_token="<|endoftext|>")
        model = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="paper2kernel")
    except OSError as error:
        pytest.skip(f"cannot download {name}: {error}")
    prompts = ["The softmax of a row of scores can be computed in one pass, because " * 3, "A GPU is fast when"]
    batch = tokenizer(prompts, padding=True, return_tensors="pt").to(device())
    real = batch.attention_mask.bool()
    assert not real[1, :32].any()  # a whole tile of padding

    def logits_and_text(model):
        with torch.no_grad():
            logits = model(**batch).logits[real]
        text = model.generate(**batch, max_new_tokens=8, do_sample=False, use_cache=True)
        return logits, tokenizer.batch_decode(text)

    logits, text = logits_and_text(model.to(device()))
    assert used_our_kernels(model(batch.input_ids[:1, :2]).logits)
    eager_logits, eager_text = logits_and_text(using("eager", model))
    with torch.no_grad():
        exact = using("sdpa", model).double()(**batch).logits[real]
    assert_rms_matches(logits, exact, eager_logits, name="logits")
    assert text == eager_text


@pytest.mark.parametrize("cache", ["dynamic", "static"])
@pytest.mark.parametrize("padding", [0, 9])
def test_a_model_with_grouped_heads_generates_as_with_eager_attention(padding, cache):
    model = llama(vocab_size=50, hidden_size=64, intermediate_size=64, initializer_range=0.3).eval()
    tokens = torch.randint(3, 50, (2, 21), device=device())
    mask = torch.ones_like(tokens)
    mask[1, :padding] = 0
    settings = {"max_new_tokens": 3, "min_new_tokens": 3, "do_sample": False, "pad_token_id": 0}
    settings |= {"cache_implementation": cache, "disable_compile": True}
    settings |= {"output_logits": True, "return_dict_in_generate": True}
    ours, eager = (using(x, model).generate(tokens, attention_mask=mask, **settings) for x in ("paper2kernel", "eager"))
    assert torch.equal(ours.sequences, eager.sequences)
    logits = torch.stack(eager.logits)
    assert_matches(torch.stack(ours.logits), logits, bound=logits.abs().max() * 1e-5)  # two fp32 models


def test_an_encoder_sees_later_tokens():
    config = transformers.BertConfig(
        vocab_size=50, hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32
    )
    model, tokens = transformers.BertModel(config).to(device()).eval(), torch.randint(50, (2, 21), device=device())
    ours, eager = (using(name, model)(tokens).last_hidden_state for name in ("paper2kernel", "eager"))
    assert used_our_kernels(ours) and not used_our_kernels(eager)
    assert_matches(ours, eager, bound=eager.abs().max() * 1e-6)  # two fp32 models


def loss_curve(model, steps, length):
    """Train on sequences of short runs of random tokens, repeated. Only attention can predict the repeats."""
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    data, losses = torch.Generator().manual_seed(0), []
    for _ in range(steps):
        tokens = torch.randint(model.config.vocab_size, (8, 8), generator=data).repeat(1, length // 8).to(device())
        with torch.autocast(device(), torch.bfloat16):
            loss = model(tokens, labels=tokens, use_cache=False).loss
        assert losses or used_our_kernels(loss) == (model.config._attn_implementation == "paper2kernel")
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses).cpu()


@pytest.mark.gpu
def test_a_llama_style_model_trains_as_with_sdpa(record_property):
    model = llama(vocab_size=64, hidden_size=64, head_dim=64, intermediate_size=64)
    ours, sdpa = (loss_curve(using(name, copy.deepcopy(model)), 200, 136) for name in ("paper2kernel", "sdpa"))
    ours, sdpa = (curve.view(20, 10).mean(1) for curve in (ours, sdpa))
    record_property("detail", f"mean loss of each ten steps: {ours.tolist()}; with SDPA: {sdpa.tolist()}")
    assert sdpa[-1] < 3.6  # without attention, no model gets below ln 64 = 4.16
    assert ((ours - sdpa).abs() < 0.02 * sdpa).all(), f"{ours} against {sdpa}"
