#include "render/unseen.h"

static const char *how_to_watch(const tt_protocol *protocol) {
    if (protocol->candidate.setting)
        return "tune reads no host counters, so start the server with one setting and give its URL to why";
    if (protocol->kind == TT_SEEN_BY_LIBRARY || protocol->kind == TT_IMPORTED)
        return "measure it with tokentail run, which reads the host's counters";
    if (protocol->kind == TT_SEEN_BY_CAPTURE)
        return "run tokentail top on the server's machine, or give why its exporters with --prometheus";
    if (!protocol->server.local)
        return "give run --host SSH_DEST to watch that machine, or name its exporters with --metrics or "
               "--prometheus";
    if (protocol->kind == TT_SEEN_BY_PROXY) return "start the proxy with --watch";
    return "give run its process id with --pid, as the server's user or root";
}

static const char *how_to_count(const tt_server *server) {
    if (strcmp(server->name, "llama-server") == 0) return "start llama-server with --metrics";
    if (strcmp(server->name, "sglang") == 0) return "start SGLang with --enable-metrics";
    if (strcmp(server->name, "ollama") == 0) return "Ollama has no metrics, so read its log";
    return "if it exports Prometheus metrics, give their URL with --metrics";
}

tt_blind_spot tt_blind_spot_of(tt_unseen kind, const tt_summary *summary) {
    const tt_protocol *protocol = summary->protocol;
    switch (kind) {
    case TT_UNSEEN_PROCESS:
        return (tt_blind_spot){
            "process",
            "the model's own process, so CPU contention, a CPU quota or paging would look like a slow model",
            how_to_watch(protocol)};
    case TT_UNSEEN_BEHIND_GATEWAY:
        return (tt_blind_spot){
            "process",
            "the model's own process: the watched process used almost no CPU, so it is taken for a gateway",
            "give run the model server's process id with --pid, or give why --baseline"};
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
                               "the server's own times, so a slow gateway would look like a slow model",
                               "run tokentail why URL --behind SERVER_URL"};
    default:
        return (tt_blind_spot){"request-fields", "what the fields of --extra cost",
                               "run tokentail why URL with the same --extra, which tries without each field"};
    }
}

bool tt_saw_it_whole(const tt_diagnosis *diagnosis) {
    for (tt_unseen kind = 0; kind < TT_UNSEEN_KINDS; kind++)
        if (diagnosis->unseen[kind]) return false;
    return true;
}
