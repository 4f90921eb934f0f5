#include "render/unseen.h"

static const char *how_to_watch(const tt_protocol *protocol) {
    if (protocol->candidate.setting) return "tune watches none, so start one setting and give its URL to why";
    if (protocol->kind == TT_SEEN_BY_LIBRARY || protocol->kind == TT_IMPORTED)
        return "tokentail run watches it";
    if (protocol->kind == TT_SEEN_BY_CAPTURE)
        return "run tokentail top on the server's machine, or give why its exporters with --prometheus";
    if (!protocol->server.local)
        return "give run --host and the machine's name for ssh, or its exporters with --metrics or "
               "--prometheus";
    if (protocol->kind == TT_SEEN_BY_PROXY) return "start the proxy with --watch";
    return "name it to run with --pid, as a user who may see it";
}

static const char *how_to_count(const tt_server *server) {
    if (strcmp(server->name, "llama-server") == 0) return "start llama-server with --metrics";
    if (strcmp(server->name, "sglang") == 0) return "start SGLang with --enable-metrics";
    if (strcmp(server->name, "ollama") == 0) return "Ollama has no metrics, so read its log";
    return "if it has a page of metrics, name that with --metrics";
}

tt_blind_spot tt_blind_spot_of(tt_unseen kind, const tt_summary *summary) {
    const tt_protocol *protocol = summary->protocol;
    switch (kind) {
    case TT_UNSEEN_PROCESS:
        return (tt_blind_spot){
            "process", "the model's own process, so a busy, capped or paging host can pass for a slow model",
            how_to_watch(protocol)};
    case TT_UNSEEN_BEHIND_GATEWAY:
        return (tt_blind_spot){
            "process", "the model's own process: the one that was watched hardly worked, so it is a gateway",
            "name the model's to run with --pid, or give --baseline"};
    case TT_UNSEEN_CLIENTS:
        return (tt_blind_spot){"other-clients", "whether other clients shared the server",
                               how_to_count(&protocol->server)};
    case TT_UNSEEN_REPLICA:
        return (tt_blind_spot){"replica",
                               "which of the busy replicas served each request, so their queues and batches "
                               "are not used as evidence",
                               "have the balancer name the replica in a header, and give that to "
                               "--replica-header; or run several streams for each replica"};
    case TT_UNSEEN_TIMES:
        return (tt_blind_spot){"server-times",
                               "the server's own times, so a slow gateway can pass for a slow model",
                               "give why the URL, and the server's own with --behind"};
    default:
        return (tt_blind_spot){"request-fields", "what the fields of --extra cost",
                               "give why the URL with the same --extra, and it takes each away in turn"};
    }
}

bool tt_saw_it_whole(const tt_diagnosis *diagnosis) {
    for (tt_unseen kind = 0; kind < TT_UNSEEN_KINDS; kind++)
        if (diagnosis->unseen[kind]) return false;
    return true;
}
