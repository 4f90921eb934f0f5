#include "target/servers.h"

const tt_server_kind tt_server_kinds[] = {
    {"ollama", "ollama", "http://localhost:11434", .api = &tt_api_ollama,
     .how_to_get_a_model = "fetch one, as in: ollama pull smollm2", .also_speaks_openai = true,
     .ignores_fixed_length = true, .lacks_metrics = true},
    /* Newer builds listen on 9931. */
    {"llama-server", "llamacpp", "http://localhost:8080", "http://localhost:9931", "LLAMA_API_KEY",
     .owner = "llamacpp", .serves_any_name = true},
    {"vllm", "vllm", "http://localhost:8000", NULL, "VLLM_API_KEY", .owner = "vllm",
     .version_path = "/version", .scrape_when_idle = true},
    {"sglang", "sglang", "http://localhost:30000", .owner = "sglang", .version_path = "/server_info",
     .scrape_when_idle = true},
    {"mlx", "mlx", "http://localhost:8080", .default_model = "default_model", .lacks_metrics = true},
    {"lmstudio", "lmstudio", "http://localhost:1234", .owner = "organization_owner", .lacks_metrics = true},
    {"triton", .api = &tt_api_triton},
    {"sglang-router", .wants_blank_model = true, .is_gateway = true},
    {0},
};

const tt_server_kind *tt_kind_of_server(const tt_server *server) {
    const tt_server_kind *kind = tt_server_kinds;
    while (kind->name && strcmp(kind->name, server->name) != 0) kind++;
    return kind;
}

const tt_server_kind *tt_server_named(const char *typed) {
    tt_span name = tt_span_of(typed);
    for (const tt_server_kind *kind = tt_server_kinds; kind->name; kind++)
        if (kind->short_name &&
            (tt_span_is_nocase(name, kind->short_name) || tt_span_is_nocase(name, kind->name)))
            return kind;
    return NULL;
}
