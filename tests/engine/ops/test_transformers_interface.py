"""What passes between a transformers model and our attention: its masks, its arguments and our messages."""

import warnings
from unittest.mock import patch

import pytest
import torch

from paper2kernel import ops
from paper2kernel.testing import device
from paper2kernel.workspace.tests.engine.ops.test_transforms import assert_close, normal

transformers = pytest.importorskip("transformers")

from transformers.masking_utils import create_causal_mask  # noqa: E402

from paper2kernel.workspace.tests.engine.ops.tiny_models import (  # noqa: E402
    RUNS,
    build,
    padding,
    tiny_config,
    tokens,
    whole,
)


@pytest.fixture(autouse=True)
def registered():
    ops.register_transformers()


def model(name="llama", implementation="paper2kernel", auto=transformers.AutoModelForCausalLM, **changes):
    return build(auto, tiny_config(name, **changes), implementation)


def causal_mask(implementation, side=None, cache=None):
    config = tiny_config("llama", attn_implementation=implementation)
    return create_causal_mask(config, normal(2, 11, 1), side and padding(side), past_key_values=cache)


def attend(module, mask=None, **arguments):
    x = normal(2, 2, 11, 16)
    return transformers.AttentionInterface()["paper2kernel"](module, x, x, x, mask, **arguments)[0]


USES = {
    "sum": lambda mask: normal(11, 11) + mask,
    "slice": lambda mask: mask[:, 0, 3:],
    "list": lambda mask: torch.cat([mask, mask], dim=-1),
    "keyword": lambda mask: torch.add(normal(11), other=mask),
    "property": lambda mask: mask.mT,
    "cast": lambda mask: mask.to(torch.bool),
    "numbers": lambda mask: torch.tensor(mask.tolist()),
}


@pytest.mark.parametrize("side", [None, "left", "right"])
@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_models_own_code_sees_eager_attentions_mask(use, side):
    assert torch.equal(use(causal_mask("paper2kernel", side)), use(causal_mask("eager", side)))


def test_a_mask_that_the_model_changes_in_place_is_followed():
    ours, eager = causal_mask("paper2kernel"), causal_mask("eager")
    for mask in (ours, eager):
        mask[:, :, :4, :4] = 0
    assert torch.equal(attend(torch.nn.Module(), ours), attend(torch.nn.Module(), eager))


def test_a_mask_is_that_of_the_cache_as_it_was():
    cache = transformers.StaticCache(tiny_config("llama"), max_cache_len=30)
    cache.update(normal(2, 1, 3, 16), normal(2, 1, 3, 16), 0)
    ours, eager = (causal_mask(name, cache=cache) for name in ("paper2kernel", "eager"))
    cache.update(normal(2, 1, 11, 16), normal(2, 1, 11, 16), 0)
    assert torch.equal(ours, eager)


def test_a_mask_moves_to_another_device_without_being_filled_in():
    mask = causal_mask("paper2kernel", "right")
    assert mask.to(device()) is mask
    assert mask.to("meta").pattern.key_lengths.is_meta and mask.to("meta").float().is_meta


def largest_mask(run, **arguments):
    """The most entries that any mask has, of those that are filled in or that reach a kernel."""
    from paper2kernel.workspace.ops import attention, huggingface_masks

    with (
        patch.object(attention, "attend", wraps=attention.attend) as attend,
        patch.object(huggingface_masks.Mask, "entries", side_effect=AssertionError("a mask was filled in")),
        torch.no_grad(),
    ):
        run(**arguments)
    assert attend.called
    return max(
        0 if call.args[3].mask is None else call.args[3].mask.untyped_storage().nbytes() for call in attend.mock_calls
    )


@pytest.mark.parametrize("name", ["llama", "mistral"], ids=["causal", "window"])
@pytest.mark.parametrize("run", RUNS)
def test_padding_packing_windows_and_caches_cost_no_dense_mask(name, run):
    assert largest_mask(RUNS[run], model=model(name)) <= (2 * 13 if "padding" in run or run == "generation" else 0)


def test_left_padding_gets_eager_attentions_gradients():
    def gradient(llama):
        return torch.autograd.grad(whole(llama, "left")[..., 0].mean(), llama.model.embed_tokens.weight)[0]

    assert_close(gradient(model()), gradient(model(implementation="eager")))


def checkpointed(llama):
    llama.gradient_checkpointing_enable()
    whole(llama.train(), use_cache=False).sum().backward()


def layers_compiled(llama):
    torch.compiler.reset()
    for layer in llama.model.layers:
        layer.compile(backend="aot_eager", fullgraph=True)
    with torch.no_grad():
        assert_close(whole(llama, use_cache=False), whole(model(), use_cache=False))


def generating(llama):
    with torch.inference_mode():
        llama.generate(tokens(), max_new_tokens=2)


@pytest.mark.parametrize("run", [checkpointed, layers_compiled, generating])
def test_no_dense_mask_is_made_for_plain_causal_attention(run):
    with patch("transformers.masking_utils.eager_mask", side_effect=AssertionError("a dense mask was made")):
        run(model())


def test_a_whole_model_compiles_to_one_graph():
    torch.compiler.reset()
    inputs = {"input_ids": tokens(), "attention_mask": padding("left")}
    with torch.no_grad():
        compiled = torch.compile(model(num_hidden_layers=1), backend="eager", fullgraph=True)
        assert_close(compiled(**inputs).logits, model("llama", "eager", num_hidden_layers=1)(**inputs).logits)


def test_a_mask_is_filled_in_inside_a_compiled_layer():
    torch.compiler.reset()
    own_code = torch.compile(lambda scores, mask: scores + mask[:, :, :, :11], backend="aot_eager", fullgraph=True)
    assert torch.equal(own_code(normal(11), causal_mask("paper2kernel")), normal(11) + causal_mask("eager"))


def test_a_model_on_the_meta_device_needs_no_look_at_its_mask():
    assert model("mistral").to("meta")(tokens().to("meta")).logits.shape == (2, 11, 96)


def test_per_sample_gradients_of_a_model():
    def gradients(llama):
        def loss(weights, row):
            return torch.func.functional_call(llama, weights, row[None]).logits.sin().mean()

        return torch.func.vmap(torch.func.grad(loss), (None, 0))(dict(llama.named_parameters()), tokens())

    assert_close(gradients(model()), gradients(model("llama", "eager")))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sinks": torch.zeros(2)}, "does not know the argument sinks, which LlamaAttention passes"),
        ({"softcap": 1.0}, "does not know the argument softcap"),
        ({"temperature": 0.0}, "does not know the argument temperature, which LlamaAttention passes"),
        ({"output_attentions": True}, r"never stores the weights \(output_attentions\)"),
    ],
)
def test_an_argument_that_is_not_understood_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        whole(model(), **arguments)


def test_weights_are_refused_where_the_request_does_not_reach_attention():
    with pytest.raises(ValueError, match="never stores the weights"):
        whole(model("gpt2"), output_attentions=True)


def test_arguments_for_other_parts_of_the_model_pass():
    others = {"token_type_ids": padding(None), "output_attentions": False, "num_items_in_batch": 3, "unknown": None}
    assert torch.equal(whole(model(), **others), whole(model()))


def test_dropout_is_for_training_only():
    module = torch.nn.Module()
    assert not torch.equal(attend(module, dropout=0.5), attend(module))
    assert torch.equal(attend(module.eval(), dropout=0.5), attend(module))


@pytest.mark.parametrize("bias", [False, True])
def test_without_a_mask_a_users_own_layer_is_causal_only_if_it_says_so(bias):
    module, more = torch.nn.Module(), {"position_bias": normal(11, 11)} if bias else {}
    assert_close(attend(module, **more), attend(module, torch.zeros(11, 11, device=device()), **more))
    module.is_causal = True
    assert_close(attend(module, **more), attend(module, causal_mask("eager"), **more))


def test_a_layer_on_which_eager_and_sdpa_would_disagree_is_refused():
    with pytest.raises(ValueError, match="LlamaAttention is marked causal but has no mask"):
        attend(model().model.layers[0].self_attn)


def test_cross_attention_that_is_marked_causal_sees_every_key():
    ours, eager = (model("kosmos-2", name, transformers.AutoModel) for name in ("paper2kernel", "eager"))
    assert_close(*(x.image_to_text_projection(normal(1, 5, 32))[0] for x in (ours, eager)))


def test_a_model_that_keeps_its_own_attention_says_so():
    with pytest.warns(UserWarning, match="bloom has attention code of its own"):
        model("bloom")
    with warnings.catch_warnings(action="error"):
        model("bloom", "eager")
        model("llama")


def test_registering_twice_wraps_once():
    wrapped = transformers.PreTrainedModel.get_correct_attn_implementation
    ops.register_transformers()
    assert transformers.PreTrainedModel.get_correct_attn_implementation is wrapped
