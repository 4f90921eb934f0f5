#include "record/run_file.h"

#include "base/json_write.h"

static void begin_line(tt_buf *out, const char *kind) {
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "kind", kind);
}

static void end_line(tt_buf *out) {
    tt_buf_puts(out, "}\n");
}

void tt_encode_header(const tt_header *header, tt_buf *out) {
    begin_line(out, "tokentail-run");
    tt_json_put_count(out, "version", TT_RUN_FORMAT);
    tt_fields_write(tt_header_fields, header, out);
    tt_json_open(out, "machine", '{');
    tt_fields_write(tt_machine_fields, &header->machine, out);
    tt_json_close(out, '}');
    end_line(out);
}

static void encode_protocol(const char *kind, const tt_protocol *protocol, tt_buf *out) {
    begin_line(out, kind);
    tt_fields_write(tt_protocol_fields, protocol, out);
    end_line(out);
}

void tt_encode_protocol(const tt_protocol *protocol, tt_buf *out) {
    encode_protocol("protocol", protocol, out);
}

void tt_encode_amendment(const tt_protocol *protocol, tt_buf *out) {
    encode_protocol("amendment", protocol, out);
}

void tt_encode_server(const tt_protocol *protocol, tt_buf *out) {
    begin_line(out, "server");
    tt_json_put_count(out, "protocol", protocol->id);
    tt_fields_write(tt_server_fields, &protocol->server, out);
    end_line(out);
}

static void encode_chunks(const tt_request *request, tt_buf *out) {
    const tt_chunk *chunks = request->chunks;
    size_t count = request->chunk_count;
    bool any_counted = false, any_merged = false, any_sized = false;
    tt_json_open(out, "chunks", '{');
    tt_json_put_raw(out, "kinds", TT_SPAN("\""));
    for (size_t i = 0; i < count; i++) {
        tt_buf_putc(out, chunks[i].kind);
        any_counted |= chunks[i].tokens > 0;
        any_merged |= chunks[i].merged;
        any_sized |= chunks[i].size_bytes > 0;
    }
    tt_buf_putc(out, '"');
    tt_json_open(out, "after_due_us", '[');
    for (size_t i = 0; i < count; i++) tt_json_put_count(out, NULL, chunks[i].at_us - request->due_us);
    tt_json_close(out, ']');
    if (!request->imported || any_sized) {
        tt_json_open(out, "size_bytes", '[');
        for (size_t i = 0; i < count; i++) tt_json_put_count(out, NULL, chunks[i].size_bytes);
        tt_json_close(out, ']');
    }
    if (any_counted) {
        tt_json_open(out, "tokens", '[');
        for (size_t i = 0; i < count; i++) tt_json_put_count(out, NULL, chunks[i].tokens);
        tt_json_close(out, ']');
    }
    if (any_merged) {
        tt_json_open(out, "merged", '[');
        for (size_t i = 0; i < count; i++)
            if (chunks[i].merged) tt_json_put_count(out, NULL, (int64_t)i);
        tt_json_close(out, ']');
    }
    tt_json_close(out, '}');
}

void tt_encode_request(const tt_request *request, tt_buf *out) {
    begin_line(out, "request");
    tt_fields_write(tt_request_fields, request, out);
    if (request->chunk_count) encode_chunks(request, out);
    end_line(out);
}

void tt_encode_source(const tt_source *source, tt_buf *out) {
    begin_line(out, "source");
    tt_fields_write(tt_source_fields, source, out);
    end_line(out);
}

void tt_encode_sample(int64_t source, const tt_sample *sample, tt_buf *out) {
    begin_line(out, "sample");
    tt_json_put_count(out, "source", source);
    /* It is negative for a reading from before the run. */
    tt_buf_printf(out, ",\"at_us\":%lld", (long long)sample->at_us);
    tt_sample_write(sample, out);
    end_line(out);
}

void tt_encode_watched(int64_t source, const tt_watched *watched, tt_buf *out) {
    begin_line(out, "watched");
    tt_json_put_count(out, "source", source);
    tt_fields_write(tt_watched_fields, watched, out);
    end_line(out);
}

void tt_encode_end(const tt_end *end, tt_buf *out) {
    begin_line(out, "end");
    tt_fields_write(tt_end_fields, end, out);
    end_line(out);
}
