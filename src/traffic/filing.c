#include "traffic/filing.h"

#include <stdio.h>

#include "base/text.h"
#include "os/socket.h"

tt_observed_server tt_observed_server_at(const tt_url *url) {
    tt_observed_server server = {*url, tt_server_blank()};
    server.facts.local = tt_url_is_loopback(url);
    return server;
}

static void name_server(const tt_observed_server *server, char *out, size_t size) {
    tt_buf name = {0};
    tt_url_add_origin(&server->url, &name);
    tt_buf_puts(&name, server->url.path);
    tt_text_clean(out, size, tt_buf_span(&name));
    tt_buf_free(&name);
}

tt_source tt_source_for_server(const tt_observed_server *server) {
    tt_source source = tt_source_blank(TT_SOURCE_SERVER, TT_UNKNOWN, TT_SPAN(""));
    name_server(server, source.name, sizeof source.name);
    return source;
}

tt_protocol tt_observed_protocol(tt_protocol_kind kind, const tt_observed_server *server, const char *model,
                                 const tt_observed_call *call) {
    tt_protocol protocol = tt_protocol_blank();
    bool by_proxy = kind == TT_SEEN_BY_PROXY;
    protocol.kind = kind;
    protocol.source = call->request.source;
    protocol.server = server->facts;
    name_server(server, protocol.target.url, sizeof protocol.target.url);
    snprintf(protocol.target.api, sizeof protocol.target.api, "%s", call->api->name);
    snprintf(protocol.target.model, sizeof protocol.target.model, "%s", model);
    snprintf(protocol.target.transport, sizeof protocol.target.transport, "%s",
             by_proxy ? "proxy" : "capture");
    snprintf(protocol.target.clock, sizeof protocol.target.clock, "%s",
             by_proxy ? tt_socket_clock : "kernel");
    snprintf(protocol.load.prompts, sizeof protocol.load.prompts, "observed");
    protocol.load.awaited = call->awaited;
    protocol.load.shares_prefixes = !call->api->pooling;
    tt_span_copy(protocol.load.pooling, sizeof protocol.load.pooling, tt_span_of(tt_pooling_name(call->api)));
    return protocol;
}

void tt_hash_prompt(tt_overlap *overlap, tt_lineage *lineage, tt_observed_call *call, bool among_replicas) {
    tt_request *request = &call->request;
    if (!call->body.len) return;
    tt_buf prompt = {0};
    tt_prompt_parts parts = tt_read_prompt(tt_buf_span(&call->body), &prompt);
    tt_buf_free(&call->body);
    request->prompt_bytes = (int64_t)prompt.len;
    request->tools_bytes = (int64_t)parts.tools_bytes;
    request->system_bytes = (int64_t)parts.system_bytes;
    tt_overlap_note(overlap, request, tt_buf_span(&prompt), 0, among_replicas);
    tt_lineage_note(lineage, request, tt_buf_span(&prompt));
    tt_buf_free(&prompt);
}
