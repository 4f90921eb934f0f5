#include "interop/importer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "workload/encoding.h"

static const char WHAT_IT_READS[] =
    "name the JSON of vllm bench serve, SGLang or GuideLLM, or AIPerf's profile_export.jsonl";

tt_import tt_import_blank(const char *name) {
    return (tt_import){.name = name, .run = tt_run_blank()};
}

void tt_import_free(tt_import *import) {
    tt_run_free(&import->run);
    tt_buf_free(&import->notes);
}

/* Up to where its brackets close, or all. */
static size_t value_length(tt_span text) {
    size_t depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (in_string && c == '\\') i++;
        in_string ^= c == '"';
        if (in_string) continue;
        depth += c == '{' || c == '[';
        if ((c == '}' || c == ']') && --depth == 0) return i + 1;
    }
    return text.len;
}

static void add_document(tt_documents *documents, tt_json value) {
    documents->items = tt_grow(documents->items, &documents->capacity, documents->count + 1, sizeof value);
    documents->items[documents->count++] = value;
}

/* One value, one a line, indented ones in a row, or an array of them. */
static bool split(const char *name, tt_span text, tt_documents *documents, tt_error *err) {
    for (tt_span rest = tt_span_trim(text); rest.len;) {
        bool opens = rest.ptr[0] == '{' || rest.ptr[0] == '[';
        if (!opens && !documents->count) return tt_fail(err, WHAT_IT_READS, "%s is not JSON", name);
        tt_span one = tt_span_head(rest, opens ? value_length(rest) : 0);
        tt_json value;
        if (tt_json_parse(one, &value) != TT_JSON_OK)
            return tt_fail(err, "import the whole file, as the tool wrote it",
                           "%s is cut short or damaged: what starts on line %zu is not valid JSON", name,
                           tt_line_at(text, (size_t)(rest.ptr - text.ptr)));
        if (tt_json_is_object(value)) add_document(documents, value);
        for (tt_json_walk items = tt_json_enter(value);
             !items.in_object && documents->count <= TT_MAX_IMPORTED_REQUESTS && tt_json_next(&items);)
            add_document(documents, items.value);
        if (documents->count > TT_MAX_IMPORTED_REQUESTS)
            return tt_fail(err, "import a shorter run", "%s is over the limit of %s records", name,
                           tt_format_count(TT_MAX_IMPORTED_REQUESTS).text);
        rest = tt_span_trim(tt_span_skip(rest, one.len));
    }
    return documents->count || tt_fail(err, WHAT_IT_READS, "%s is empty", name);
}

/* Result files that cannot be imported, by two paths that each has. */
static bool check_is_no_other_kind(const char *name, tt_json first, tt_error *err) {
    static const char MEASURE_AGAIN[] = "measure again with tokentail run, or with a tool that import reads";
    static const struct {
        const char *path, *other_path, *what, *next_step;
    } files[] = {
        {"metadata.request_start_ns", "responses", "AIPerf's raw export, which has no metrics",
         "import the profile_export.jsonl beside it"},
        {"experiments", "service_kind", "GenAI-Perf's export, which tokentail does not read", MEASURE_AGAIN},
        {"input_config", "input_config.formatted_model_name", "GenAI-Perf's summary, and holds no requests",
         MEASURE_AGAIN},
        {"input_config", "input_config.perf_analyzer", "GenAI-Perf's summary, and holds no requests",
         MEASURE_AGAIN},
        {"ttft_s", "end_to_end_latency_s", "LLMPerf's list of responses, which tokentail does not read",
         MEASURE_AGAIN},
        {"results_ttft_s_mean", "model", "LLMPerf's summary, and holds no requests", MEASURE_AGAIN},
        {"load_summary", "successes", "inference-perf's report, which tokentail does not read",
         MEASURE_AGAIN},
        {"elapsed_time", "requests_per_second", "from vllm bench throughput, which times no stream",
         MEASURE_AGAIN},
        {"avg_latency", "latencies", "from vllm bench latency, which times no stream", MEASURE_AGAIN},
        {"avg_ts", "n_gen", "from llama-bench, which times no stream", MEASURE_AGAIN},
    };
    for (size_t i = 0; i < TT_COUNT(files); i++)
        if (tt_json_get(first, files[i].path).raw.len && tt_json_get(first, files[i].other_path).raw.len)
            return tt_fail(err, files[i].next_step, "%s is %s", name, files[i].what);
    return true;
}

static bool read_documents(tt_import *import, const tt_documents *documents, tt_json companion,
                           tt_error *err) {
    tt_json first = documents->items[0];
    if (!check_is_no_other_kind(import->name, first, err)) return false;
    if (tt_is_aiperf_record(first)) return tt_import_aiperf(import, documents, companion, err);
    if (tt_json_equals(tt_json_get(first, "kind"), "tokentail-run"))
        return tt_fail(err, "give it to tokentail show", "%s is a run file already", import->name);
    if (tt_is_aiperf_summary(first))
        return tt_fail(
            err, "import profile_export.jsonl, which AIPerf 0.2 and later write under --export-level records",
            "%s is AIPerf's summary, and holds no requests", import->name);
    bool is_guidellm = tt_is_guidellm_report(first);
    for (size_t i = 0; i < documents->count; i++) {
        tt_json document = documents->items[i];
        if (!(is_guidellm ? tt_is_guidellm_report : tt_is_vllm_result)(document))
            return i ? tt_fail(err, "keep one tool's results in a file",
                               "%s: result %zu is of another kind than the first", import->name, i + 1)
                     : tt_fail(err, WHAT_IT_READS, "%s is no result file that tokentail knows", import->name);
        if (!(is_guidellm ? tt_import_guidellm : tt_import_vllm)(import, document, err)) return false;
    }
    return true;
}

static int by_end(const void *left, const void *right) {
    const tt_request *a = left, *b = right;
    int64_t a_us = TT_MAX(a->end_us, a->due_us), b_us = TT_MAX(b->end_us, b->due_us);
    if (a->protocol != b->protocol) return a->protocol < b->protocol ? -1 : 1;
    return a_us != b_us ? (a_us > b_us) - (a_us < b_us) : (a->id > b->id) - (a->id < b->id);
}

/* The importers leave times on the tool's own clock. Ours starts with the first request. */
static void start_the_clock(tt_run *run, bool is_unix_time) {
    int64_t origin_us = INT64_MAX;
    for (size_t i = 0; i < run->request_count; i++)
        if (tt_request_is_placed(&run->requests[i])) origin_us = TT_MIN(origin_us, run->requests[i].due_us);
    if (is_unix_time && origin_us != INT64_MAX) run->header.started_unix_us = origin_us;
    for (tt_request *request = run->requests; request < run->requests + run->request_count; request++) {
        int64_t *const moments[] = {&request->sent_us, &request->head_us, &request->end_us, &request->due_us};
        bool is_placed = tt_request_is_placed(request);
        for (size_t i = 0; i < TT_COUNT(moments); i++)
            *moments[i] = is_placed && *moments[i] >= request->due_us ? *moments[i] - origin_us : TT_UNKNOWN;
        for (size_t i = 0; is_placed && i < request->chunk_count; i++) request->chunks[i].at_us -= origin_us;
        run->end.at_us = TT_MAX(run->end.at_us, request->end_us);
    }
}

static bool finish(tt_import *import, bool is_unix_time, tt_error *err) {
    tt_run *run = &import->run;
    if (!run->request_count)
        return tt_fail(err, "run the benchmark again", "%s holds no requests", import->name);
    start_the_clock(run, is_unix_time);
    qsort(run->requests, run->request_count, sizeof *run->requests, by_end);
    tt_run_link_requests(run);
    snprintf(run->header.tokentail, sizeof run->header.tokentail, TT_VERSION);
    if (!run->end.reason) run->end.reason = TT_END_DONE;
    return true;
}

bool tt_import_parse(tt_import *import, tt_span bytes, tt_span companion, tt_error *err) {
    tt_buf text = {0}, settings = {0};
    tt_documents documents = {0};
    tt_json summary = {0};
    tt_error ignored = {0};
    if (tt_decode_text(import->name, companion, &settings, &ignored))
        tt_json_parse(tt_buf_span(&settings), &summary);
    bool ok = tt_decode_text(import->name, bytes, &text, err);
    tt_erase_code_fence(&text);
    ok = ok && split(import->name, tt_buf_span(&text), &documents, err) &&
         read_documents(import, &documents, summary, err) &&
         finish(import, !tt_is_vllm_result(documents.items[0]), err);
    free(documents.items);
    tt_buf_free(&text);
    tt_buf_free(&settings);
    return ok;
}

/* Leaves in `out` the path with its ending replaced, and returns whether there is such a file, compressed or
 * not. */
static bool find_sibling(const char *path, const char *ending, const char *other, tt_buf *out) {
    static const char *const compressions[] = {"", ".gz", ".zst"};
    tt_span whole = tt_uncompressed_name(path);
    for (size_t i = 0; tt_span_ends(whole, ending) && i < TT_COUNT(compressions); i++) {
        tt_buf_truncate(out, 0);
        tt_buf_printf(out, "%.*s%s%s", (int)(whole.len - strlen(ending)), path, other, compressions[i]);
        if (tt_is_regular_file(out->ptr)) return true;
    }
    return false;
}

const char *tt_import_source(const char *path, tt_buf *beside, tt_error *err) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return find_sibling(path, "_aiperf.json", ".jsonl", beside) ? beside->ptr : path;
    if (find_sibling(path, "", "/profile_export.jsonl", beside)) return beside->ptr;
    tt_fail(err, WHAT_IT_READS, "%s is a folder with no profile_export.jsonl", path);
    return NULL;
}

bool tt_import_read(tt_import *import, FILE *file, const char *source, tt_error *err) {
    const size_t max_bytes = TT_MAX_IMPORT_MIB * TT_MIB;
    tt_buf summary = {0}, bytes = {0}, companion = {0};
    if ((find_sibling(source, ".jsonl", "_aiperf.json", &summary) ||
         find_sibling(source, ".jsonl", ".json", &summary)) &&
        !tt_read_file(summary.ptr, max_bytes, &companion, &(tt_error){0}))
        tt_buf_truncate(&companion, 0);
    bool ok = tt_read_input(file, source, max_bytes, &bytes, err) &&
              tt_import_parse(import, tt_buf_span(&bytes), tt_buf_span(&companion), err);
    tt_buf_free(&summary);
    tt_buf_free(&bytes);
    tt_buf_free(&companion);
    return ok;
}
