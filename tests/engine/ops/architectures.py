"""The architectures of transformers that are compared with eager attention, and those that may be refused."""

from typing import NamedTuple

WHOLE = ("plain", "right padding", "left padding")
CACHED = (*WHOLE, "cache", "cache and padding", "generation")
STATIC = (*CACHED, "static cache", "static cache and padding")
EVERY = (*STATIC, "packed")


class Architecture(NamedTuple):
    model_type: str
    auto: str  # the class that builds it
    runs: tuple[str, ...]  # of tiny_models.RUNS
    own_code: bool  # whether it does without transformers' attention interface, and so without our kernels

    @property
    def changes(self):
        """To its tiny configuration."""
        decoder = self.auto == "AutoModelForCausalLM" and self.model_type in ("bert", "roberta", "roformer", "rembert")
        return CHANGES.get(self.model_type, {}) | ({"is_decoder": True} if decoder else {})


def _group(auto, runs, ours, own=""):
    return [Architecture(name, auto, runs, name in own.split()) for name in f"{ours} {own}".split()]


ARCHITECTURES = [
    *_group(
        "AutoModelForCausalLM", EVERY,
        "llama mistral mixtral qwen2 qwen3 qwen3_moe gemma gemma3_text gemma4_text phi phi3 gpt2 gpt_neox gpt_bigcode "
        "opt olmo2 olmo3 cohere2 starcoder2 stablelm granite smollm3 glm4 deepseek_v3 doge diffllama "
        "biogpt ctrl persimmon exaone4 gemma2 vaultgemma gpt_oss granite_swa mimo_v2_flash deepseek_v32 "
        "falcon gptj gpt_neo",
        own="codegen gpt_neox_japanese xglm",
    ),
    *_group(
        "AutoModelForCausalLM", CACHED,
        "bert roberta llama4_text lfm2 qwen3_next inkling2_text",
        own="bloom mpt roformer rembert",
    ),
    *_group("AutoModelForImageTextToText", CACHED, "llava paligemma qwen2_vl"),
    *_group(
        "AutoModel", WHOLE,
        "bert roberta distilbert albert electra modernbert esm layoutlm markuplm splinter",
        own="deberta-v2 mpnet megatron-bert convbert squeezebert nystromformer luke ibert",
    ),
    *_group(
        "AutoModelForSeq2SeqLM", CACHED,
        "t5 mt5 umt5 bart mbart marian pegasus m2m_100 blenderbot nllb-moe pegasus_x bigbird_pegasus longt5 t5gemma",
        own="mvp",
    ),
    *_group("AutoModelForSeq2SeqLM", WHOLE, "switch_transformers"),
    *_group("AutoModel", ("plain",), "vit deit beit dinov2 ijepa data2vec-vision"),
    *_group("AutoModel", ("plain",), "clip_vision_model siglip_vision_model"),
    *_group("AutoModel", WHOLE, "clip siglip"),  # images and text
    *_group("AutoModel", WHOLE, "wav2vec2 hubert data2vec-audio unispeech", own="wavlm"),
    *_group("AutoModelForSpeechSeq2Seq", CACHED, "whisper moonshine speech_to_text"),
]  # fmt: skip

CHANGES = {
    "codegen": {"n_head": 4},
    **{name: {"attn_logit_softcapping": 0.5} for name in ("gemma2", "vaultgemma")},  # low enough to matter
    "diffllama": {"num_key_value_heads": 2},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "qwen2": {"use_sliding_window": True, "sliding_window": 6, "layer_types": ["full_attention", "sliding_attention"]},
    "speech_to_text": {"conv_channels": 16},
    "gemma4_text": {"global_head_dim": 16},
    "qwen2_vl": {"text_config": {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 3, 3]}}},
    "esm": {"vocab_size": 96, "pad_token_id": 0},
    **{name: {"decoder_start_token_id": 0} for name in ("t5", "longt5")},
}

MAY_BE_REFUSED = {  # and a part of the message. Which models have code of their own depends on the release.
    "deepseek_v32": "keys selected by index",
    "inkling2_text": "the argument sinks",  # it has one for each token, and ours are for each head
    **dict.fromkeys(["falcon", "gptj", "gpt_neo", "data2vec-vision"], "has attention code of its own"),
}
