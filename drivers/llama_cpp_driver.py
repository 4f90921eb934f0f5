"""Runs a GGUF model through llama-cpp-python's Llama.generate, which yields every token."""

import codecs
import os
import random
from typing import Any

from tokentail_driver import (
    DriverError,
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

KV_TYPES = ("f32", "f16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl")
ALL_LAYERS = -1


class LlamaCpp(Runtime):
    name = "llama-cpp-python"
    option_names = ("threads", "context", "gpu_layers", "kv_type", "batch", "flash_attention")

    def __init__(self, options: Options) -> None:
        # The library's own guess at the cores.
        threads = options.count("threads", max((os.cpu_count() or 1) // 2, 1))
        kv_type = options.choice("kv_type", "f16", KV_TYPES)
        # A quantised V cache works only with flash attention.
        flash = options.choice("flash_attention", "off" if kv_type.startswith("f") else "on", ("on", "off"))
        if options.given.get("gpu_layers", "all").lower() == "all":
            layers, options.settled["gpu_layers"] = ALL_LAYERS, "all"
        else:
            layers = options.count("gpu_layers", 0, least=0)
        self.settings: Json = {
            "n_threads": threads,
            "n_threads_batch": threads,
            "n_ctx": options.count("context", 4096, least=2),
            "n_batch": options.count("batch", 2048),
            "n_gpu_layers": layers,
            "flash_attn": flash == "on",
        }
        self.library = require("llama_cpp", "llama-cpp-python")
        self.formats = require("llama_cpp.llama_chat_format", "llama-cpp-python")
        type_id = getattr(self.library, f"GGML_TYPE_{kv_type.upper()}")
        self.settings |= {"type_k": type_id, "type_v": type_id}

    def load(self, model: str) -> Json:
        try:
            self.llama = llama = self.library.Llama(model, verbose=False, **self.settings)
        except ValueError as error:
            raise DriverError(
                str(error), "check that the file is a whole GGUF model, and fits in memory"
            ) from error
        vocabulary = self.library.llama_model_get_vocab(llama.model)
        is_end = self.library.llama_vocab_is_eog
        self.end_tokens = [token for token in range(llama.n_vocab()) if is_end(vocabulary, token)]

        def spelled(token: int) -> str:
            return str(llama.detokenize([token], special=True).decode(errors="replace")) if token >= 0 else ""

        template = llama.metadata.get("tokenizer.chat_template", self.formats.CHATML_CHAT_TEMPLATE)
        self.format = self.formats.Jinja2ChatFormatter(
            template, eos_token=spelled(llama.token_eos()), bos_token=spelled(llama.token_bos())
        )
        on_cpu = not self.settings["n_gpu_layers"] or not self.library.llama_supports_gpu_offload()
        return {
            "version": self.library.__version__,
            "context_tokens": llama.n_ctx(),
            "gpu_bytes": 0 if on_cpu else None,
        }

    def bar_end_tokens(self, _tokens: object, logits: Any) -> Any:
        logits[self.end_tokens] = -float("inf")
        return logits

    def generate(self, request: Request, facts: Json) -> Tokens:
        llama = self.llama
        text = self.format(messages=request.messages).prompt
        prompt = llama.tokenize(text.encode(), add_bos=False, special=True)
        room = llama.n_ctx() - len(prompt)
        if room < 1:
            raise UsageError(
                f"{len(prompt)} prompt tokens fill the context of {llama.n_ctx()}; raise --context"
            )
        if not request.cache_prompt:
            llama.reset()
        facts["prompt_tokens"] = len(prompt)
        facts["cached_tokens"] = shared_length(llama.input_ids[: llama.n_tokens].tolist(), prompt[:-1])
        llama.set_seed(random.getrandbits(31) if request.seed is None else request.seed)
        processors = [self.bar_end_tokens] if request.ignore_eos else None
        tokens = llama.generate(
            prompt, temp=request.temperature, logits_processor=processors, **request.sampling
        )
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        for _ in range(min(request.max_tokens, room)):
            token = next(tokens)
            if token in self.end_tokens:
                facts["finish"] = "stop"
                yield ""
                return
            yield decoder.decode(llama.detokenize([token]))


if __name__ == "__main__":
    serve(LlamaCpp)
