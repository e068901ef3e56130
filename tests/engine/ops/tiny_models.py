"""Tiny random-weight models of transformers' architectures, and the ways in which a user runs each kind."""

import copy
import inspect

import torch
import transformers

from paper2kernel.testing import device

VOCABULARY, TOKENS, PADDING, FRAMES = 96, 11, 4, 40
SIZES = {  # each value, for whichever of its names a configuration has
    32: "hidden_size d_model n_embd dim embed_dim emb_dim embedding_size hidden_dim word_embed_proj_dim projection_dim "
    "intermediate_size ffn_dim d_ff n_inner encoder_ffn_dim decoder_ffn_dim moe_intermediate_size ffn_hidden_size "
    "shared_expert_intermediate_size shared_intermediate_size intermediate_size_mlp pooler_hidden_size d_inner "
    "image_size cross_attention_hidden_size output_hidden_size out_hidden_size encoder_hidden_size mlp_dim",
    2: "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers num_decoder_layers depth "
    "num_encoder_layers num_attention_heads num_heads n_head n_heads encoder_attention_heads decoder_attention_heads "
    "attention_heads num_experts_per_tok num_conv_pos_embedding_groups swa_num_attention_heads linear_num_key_heads "
    "linear_num_value_heads encoder_num_attention_heads decoder_num_attention_heads",
    1: "num_key_value_heads num_kv_heads swa_num_key_value_heads n_group topk_group first_k_dense_replace",
    16: "head_dim d_kv d_head swa_head_dim global_head_dim v_head_dim kv_lora_rank q_lora_rank num_mel_bins "
    "input_feat_per_channel",
    8: "patch_size rotary_dim qk_rope_head_dim qk_nope_head_dim num_conv_pos_embeddings",
    6: "sliding_window sliding_window_size attention_chunk_size local_attention",
    4: "num_experts num_local_experts n_routed_experts",
    FRAMES // 2: "max_source_positions",
    VOCABULARY: "vocab_size decoder_vocab_size src_vocab_size tgt_vocab_size vocab_size_per_layer_input",
    0: "pad_token_id num_kv_shared_layers",
}
SIZE_OF = {name: size for size, names in SIZES.items() for name in names.split()}
LEFT_TO_THE_USER = {"num_key_value_heads", "head_dim", "num_experts_per_tok", "n_routed_experts"}  # None by default


def _shrunk(config):
    """The arguments that make a tiny configuration of this one's class."""
    arguments = {}
    for name, value in config.to_dict().items():
        if isinstance(inner := vars(config).get(name), transformers.PreTrainedConfig):
            arguments[name] = _shrunk(inner) | {"model_type": inner.model_type}
        elif name in SIZE_OF and (type(value) is int or (value is None and name in LEFT_TO_THE_USER)):
            arguments[name] = SIZE_OF[name]
        elif name.endswith(("token_id", "token_index")) and type(value) is int and value >= VOCABULARY:
            arguments[name] = 2
        elif name.endswith("layer_types") and value:  # one layer of each of the first and last kinds
            kinds = list(dict.fromkeys(value))
            arguments[name] = [kinds[0], kinds[-1]]
        elif name == "conv_dim":
            arguments[name] = [8] * len(value)
    if "kv_lora_rank" in arguments:  # latent attention has a key for each query head
        arguments |= {"num_key_value_heads": 2, "head_dim": 8}
    return arguments


def tiny_config(model_type, **changes):
    default = transformers.AutoConfig.for_model(model_type)
    derived = [name for name in dir(type(default)) if isinstance(getattr(type(default), name), property)]
    arguments = {name: x for name, x in _shrunk(default).items() if name not in derived}
    for name, change in changes.items():
        arguments[name] = arguments.get(name, {}) | change if isinstance(change, dict) else change
    return type(default)(**arguments)


def build(auto, config, implementation):
    """The same weights for each implementation, large enough that every query has keys which it prefers."""
    torch.manual_seed(0)
    model = auto.from_config(copy.deepcopy(config), attn_implementation=implementation)
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for _, weights in sorted(model.named_parameters()):
            noise = torch.randn(weights.shape, generator=generator)
            if weights.dim() > 1:
                weights.copy_(noise * weights[0].numel() ** -0.5)
            elif weights.is_floating_point():  # a gate that starts at 0 would hide its attention
                weights.add_(0.2 * noise)
    return model.float().to(device()).eval()


def tokens(length=TOKENS):
    return torch.randint(3, VOCABULARY - 8, (2, length), generator=torch.Generator().manual_seed(length)).to(device())


def padding(side, length=TOKENS, amount=PADDING):
    mask = torch.ones(2, length, dtype=torch.long, device=device())
    mask[1, {"left": slice(amount), "right": slice(-amount, None), None: slice(0)}[side]] = 0
    return mask


def signal(*shape):
    return torch.randn(2, *shape, generator=torch.Generator().manual_seed(2)).to(device())


def _inputs(model, side):
    """All that the model needs, of text, images and sound."""
    takes, config, inputs = inspect.signature(model.forward).parameters, model.config, {}
    if model.main_input_name == "input_values":
        inputs = {"input_values": signal(3600), "attention_mask": padding(side, 3600, 1200)}
    elif model.main_input_name == "input_features":
        by_columns = hasattr(config, "num_mel_bins") and hasattr(config, "max_source_positions")  # as Whisper has them
        features = signal(16, FRAMES) if by_columns else signal(FRAMES, 16)
        inputs = {"input_features": features, "attention_mask": padding(side, FRAMES, 12)}
    elif "input_ids" in takes:
        inputs = {"input_ids": tokens(), "attention_mask": padding(side)}
    if "pixel_values" in takes and ("input_ids" not in takes or not model.can_generate()):
        vision = getattr(config, "vision_config", config)
        inputs["pixel_values"] = signal(3, *[getattr(vision, "image_size", 32)] * 2)
    if "decoder_input_ids" in takes:
        inputs["decoder_input_ids"] = tokens(7)
    if side is None:
        inputs.pop("attention_mask", None)
    return inputs


def whole(model, side=None, **more):
    """One call. Padding's own outputs are compared too."""
    return model(**_inputs(model, side), **more)[0]


def cached(model, side=None):
    """A prompt, then several tokens at once, then one."""
    inputs, cache, results = _inputs(model, side), None, []
    name = "decoder_input_ids" if "decoder_input_ids" in inputs else "input_ids"
    for start, stop in ((0, 5), (5, TOKENS - 1), (TOKENS - 1, TOKENS)):
        inputs[name] = tokens()[:, start:stop]
        if side and name == "input_ids":
            inputs["attention_mask"] = padding(side)[:, :stop]
        output = model(**inputs, past_key_values=cache, use_cache=True)
        cache = output.past_key_values
        results.append(output[0][:, -1])
    return torch.stack(results)


def generated(model, side=None, cache=None):
    inputs = _inputs(model, side)
    inputs.pop("decoder_input_ids", None)
    settings = {"max_new_tokens": 2, "min_new_tokens": 2, "do_sample": False, "num_beams": 1, "disable_compile": True}
    settings |= {"output_logits": True, "return_dict_in_generate": True, "cache_implementation": cache}
    return torch.stack(model.generate(**inputs, **settings).logits)


def packed(model):
    """Two sequences in each row, which only their positions tell apart."""
    positions = torch.cat([torch.arange(4), torch.arange(TOKENS - 4)]).expand(2, -1).to(device())
    return whole(model, position_ids=positions, use_cache=False)


RUNS = {
    "plain": whole,
    "right padding": lambda model: whole(model, "right"),
    "left padding": lambda model: whole(model, "left"),
    "packed": packed,
    "cache": cached,
    "cache and padding": lambda model: cached(model, "left"),
    "generation": lambda model: generated(model, "left"),
    "static cache": lambda model: generated(model, None, "static"),
    "static cache and padding": lambda model: generated(model, "left", "static"),
}
