"""Runs a model through mlx_lm.stream_generate."""

import os
import sys
from pathlib import Path
from typing import Any

from tokentail_driver import (
    Json,
    Options,
    Request,
    Runtime,
    Tokens,
    UsageError,
    require,
    serve,
    shared_length,
)

PACKAGES = "mlx-lm" if sys.platform == "darwin" else '"mlx[cpu]" mlx-lm'
KEPT_FIRST_TOKENS = 4  # under a cap, as in mlx_lm's own capped cache


def find_folder(name: str) -> Path:
    """A folder, or a model that is already in Hugging Face's cache."""
    path = Path(name).expanduser()
    if path.exists():
        folder = path if path.is_dir() else path.parent
        if path.suffix.lower() == ".gguf" or not (folder / "config.json").is_file():
            raise UsageError(f"{name} is no MLX model", "name a folder with config.json and the safetensors")
        return folder
    hub = require("huggingface_hub", PACKAGES)
    try:
        return Path(hub.hf_hub_download(name, "config.json", local_files_only=True)).parent
    except (OSError, ValueError) as error:
        next_step = f"check the path; or fetch it first: hf download {name}"
        raise UsageError(f"{name} is neither a folder nor a downloaded model", next_step) from error


class Mlx(Runtime):
    name = "mlx-lm"
    option_names = ("batch", "kv_cap", "kv_bits", "kv_start", "draft_model", "draft_length")

    def __init__(self, options: Options) -> None:
        self.kv_cap = options.count("kv_cap", None, least=KEPT_FIRST_TOKENS + 1)
        self.draft_name = options.given.get("draft_model")
        self.settings: Json = {"prefill_step_size": options.count("batch", 2048)}
        for name, needed in (("kv_start", "kv_bits"), ("draft_length", "draft_model")):
            if name in options.given and needed not in options.given:
                raise UsageError(f"{name} has no effect without {needed}", f"add {needed}, or leave it out")
            if self.kv_cap and needed in options.given:
                raise UsageError(f"MLX cannot combine kv_cap and {needed}", "leave one of them out")
        if "kv_bits" in options.given:
            self.settings["kv_bits"] = int(options.choice("kv_bits", "8", ("2", "3", "4", "5", "6", "8")))
            # mlx_lm's own default would leave the cache of any short request as it is.
            self.settings["quantized_kv_start"] = options.count("kv_start", 0, least=0)
        if self.draft_name:
            options.settled["draft_model"] = Path(self.draft_name).name
            self.settings["num_draft_tokens"] = options.count("draft_length", 3)

        os.environ["HF_HUB_OFFLINE"] = "1"  # tokentail contacts no address that the user did not name
        self.mx = require("mlx.core", PACKAGES)
        self.lm = require("mlx_lm", PACKAGES)
        self.caches = require("mlx_lm.models.cache", PACKAGES)
        self.samplers = require("mlx_lm.sample_utils", PACKAGES)
        self.cache: list[Any] = []
        self.cached_prompt: list[int] = []

    def load(self, model: str) -> Json:
        folder = find_folder(model)
        self.model, self.tokenizer = self.lm.load(str(folder))
        self.models = [self.model]
        if self.draft_name:
            draft, tokenizer = self.lm.load(str(find_folder(self.draft_name)))
            if tokenizer.vocab_size != self.tokenizer.vocab_size:
                raise UsageError("the draft model has another vocabulary", "take one of the same family")
            self.settings["draft_model"] = draft
            self.models.append(draft)
        on_gpu = self.mx.default_device() == self.mx.gpu
        return {
            "version": f"{self.lm.__version__} (mlx {self.mx.__version__})",
            "weights": str(folder),
            "gpu_bytes": self.mx.get_active_memory() if on_gpu else 0,
        }

    def encode(self, messages: list[Json]) -> list[int]:
        if self.tokenizer.chat_template or getattr(self.tokenizer, "has_chat_template", False):
            return list(self.tokenizer.apply_chat_template(messages, add_generation_prompt=True))
        return list(self.tokenizer.encode("\n".join(message["content"] for message in messages)))

    def new_cache(self) -> list[Any]:
        layers = [layer for model in self.models for layer in self.caches.make_prompt_cache(model)]
        if not self.kv_cap:
            return layers
        # Not through max_kv_size, which is ignored for any model that makes its own cache.
        capped, plain = self.caches.RotatingKVCache, self.caches.KVCache
        return [capped(self.kv_cap, KEPT_FIRST_TOKENS) if type(layer) is plain else layer for layer in layers]

    def reuse_cache(self, prompt: list[int]) -> int:
        """Cuts the last request's cache back to what it shares with `prompt`, and returns that length."""
        shared = shared_length(self.cached_prompt, prompt[:-1])
        self.cached_prompt = []
        can_trim = self.caches.can_trim_prompt_cache(self.cache)
        if not (shared and can_trim and all(getattr(layer, "offset", 0) >= shared for layer in self.cache)):
            self.cache = self.new_cache()
            return 0
        for layer in self.cache:
            layer.trim(layer.offset - shared)
        return shared

    def generate(self, request: Request, facts: Json) -> Tokens:
        prompt = self.encode(request.messages)
        cached = self.reuse_cache(prompt if request.cache_prompt else [])
        facts |= {"prompt_tokens": len(prompt), "cached_tokens": cached}
        if request.seed is not None:
            self.mx.random.seed(request.seed)
        barred = dict.fromkeys(self.tokenizer.eos_token_ids, -float("inf")) if request.ignore_eos else None
        self.mx.reset_peak_memory()
        responses = self.lm.stream_generate(
            self.model,
            self.tokenizer,
            prompt[cached:],
            max_tokens=request.max_tokens,
            sampler=self.samplers.make_sampler(request.temperature, **request.sampling),
            logits_processors=self.samplers.make_logits_processors(barred),
            prompt_cache=self.cache,
            **self.settings,
        )
        drafted, accepted, round_begins = 0, 0, True
        try:
            for response in responses:
                self.cached_prompt = prompt
                facts["peak_memory_bytes"] = round(response.peak_memory * 1e9)
                facts["finish"] = response.finish_reason or "length"
                if self.draft_name:
                    # Each round drafts anew, and ends with a token of the model's own.
                    room = request.max_tokens - response.generation_tokens + 1
                    drafted += min(self.settings["num_draft_tokens"], room) if round_begins else 0
                    accepted += response.from_draft
                    round_begins = not response.from_draft
                    facts |= {"draft_tokens": drafted, "accepted_draft_tokens": accepted}
                yield response.text
        finally:
            responses.close()


if __name__ == "__main__":
    serve(Mlx)
