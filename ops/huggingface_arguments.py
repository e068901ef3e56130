"""The further arguments that transformers passes to an attention function: those that are understood, and no others.

A model hands down every keyword that it was called with, so most of them are not meant for attention. But a new
release may add one that is, and to ignore that one would give wrong logits silently.
"""

import sys
from collections.abc import Mapping
from typing import Any

import torch

# These repeat what the mask says, for kernels that take no mask.
_IN_THE_MASK = """
    cache_position cu_seq_lens_k cu_seq_lens_q cu_seqlens is_sliding max_length_k max_length_q max_seqlen position_ids
    seq_idx sliding_window
"""
# What the model as a whole is to keep or return, and its loss.
_ABOUT_RESULTS = """
    labels logits_to_keep num_items_in_batch output_hidden_states output_hidden_states_before_downsampling
    output_router_logits return_dict return_shared_kv_states shift_labels use_cache
"""
# What tokenizers and processors make, and inputs that other layers have used.
_FOR_OTHER_LAYERS = """
    always_partition audio_codes_mask cache_offset cache_params cross_attention_mask cycle_offset decoder_attention_mask
    decoder_input_ids decoder_inputs_embeds deepstack_visual_embeds encoder_attention_mask encoder_hidden_states
    full_text_row_masked_out_mask grid_thw image_grid_hw image_grid_thw image_sizes input_features input_features_mask
    input_ids input_values inputs_embeds interpolate_pos_encoding layer_idx length merge_sizes mm_token_type_ids
    num_quantizers object_queries_position_embeddings offset_mapping original_hidden_states padding_mask past_key_values
    patch_attention_mask per_layer_inputs pixel_attention_mask pixel_position_ids pixel_values ple_input_ids
    position_embeddings second_per_grid_ts shared_kv_states spatial_position_embeddings spatial_shapes
    special_tokens_mask t_cond timestep_embeds token_type_ids transformer_hidden_states video_grid_thw visual_pos_masks
"""
_HARMLESS = frozenset(f"{_IN_THE_MASK} {_ABOUT_RESULTS} {_FOR_OTHER_LAYERS}".split())

# Arguments that change the result: our name for each, and what one of transformers' layers has if it means it.
_VARIANTS = {"softcap": ("softcap", "attn_logit_softcapping"), "s_aux": ("sinks", "sinks"), "sinks": ("sinks", "sinks")}

_FEATURES = {  # only for the message
    "indices": "keys selected by index",
    "block_indices": "blocks of keys selected by index",
}
_INSTEAD = "use attn_implementation='eager'"


def take_variants(module: torch.nn.Module, arguments: dict[str, Any]) -> dict[str, Any]:
    """Move a soft cap and sinks out of `arguments`, unless the layer only hands them down, which eager ignores."""
    theirs = type(module).__module__.startswith("transformers.")
    return {
        ours: arguments.pop(name)
        for name, (ours, attribute) in _VARIANTS.items()
        if arguments.get(name) is not None and (not theirs or hasattr(module, attribute))
    }


def require_understood(module: torch.nn.Module, arguments: Mapping[str, Any]) -> None:
    """Refuse any argument that might change what eager attention returns. None stands for one that is left out."""
    if arguments.get("output_attentions") or _weights_are_collected():
        raise ValueError(f"paper2kernel's attention never stores the weights (output_attentions); {_INSTEAD}")
    for name, value in arguments.items():
        if value is None or name in _HARMLESS or name == "output_attentions":
            continue
        if name in _FEATURES:
            raise ValueError(f"paper2kernel's attention has no {_FEATURES[name]} ({name}); {_INSTEAD}")
        raise ValueError(
            f"paper2kernel's attention does not know the argument {name}, which {type(module).__name__} passes to it. "
            f"If it comes from your call of the model, leave it out; otherwise {_INSTEAD}"
        )


def _weights_are_collected() -> bool:
    """Some models, such as GPT-2, keep `output_attentions` from their layers, and collect the weights with hooks."""
    if (capturing := sys.modules.get("transformers.utils.output_capturing")) is None:  # no model uses those hooks
        return False
    collector = capturing._active_collector
    wanted = collector.global_var if torch.compiler.is_compiling() else collector.get()
    return any(name.endswith("attentions") for name in wanted or ())
