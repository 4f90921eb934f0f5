#include "analysis/board.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/gpus.h"
#include "analysis/timeline.h"

enum { LATEST_GAPS = 32, MOST_GAPS_COUNTED = 4096, PRESENT_US = 3000000 };

static tt_activity activity_of(const tt_open_request *open, double silent_ms, double usual_ms) {
    const tt_request *request = &open->request;
    if (request->missed_packets) return TT_IS_UNSEEN;
    if (open->awaited) return TT_IS_AWAITED;
    if (!request->chunk_count) return TT_WAITS;
    if (usual_ms > 0 && silent_ms >= tt_stall_from_ms(usual_ms)) return TT_IS_STALLED;
    char kind = request->chunks[request->chunk_count - 1].kind;
    return kind == TT_CHUNK_REASONING ? TT_REASONS : kind == TT_CHUNK_TOOL ? TT_CALLS_A_TOOL : TT_WRITES;
}

static tt_samples last_gaps(const tt_request *request, size_t count) {
    tt_samples gaps = {0};
    for (size_t i = request->chunk_count > count ? request->chunk_count - count : 1; i < request->chunk_count;
         i++)
        tt_samples_add(&gaps, tt_gap_ms(request, i));
    return gaps;
}

static tt_open_row row_of(const tt_open_request *open, int64_t now_us) {
    const tt_request *request = &open->request;
    tt_samples latest = last_gaps(request, LATEST_GAPS), all = last_gaps(request, MOST_GAPS_COUNTED);
    double usual_ms = tt_distribution_of(&all).p50;
    tt_open_row row = {
        open, activity_of(open, request->chunk_count ? tt_ms(now_us - tt_last_us(request)) : 0, usual_ms),
        tt_ms(TT_MAX(now_us - request->due_us, 0)), request->chunk_count ? tt_ttft_ms(request) : NAN,
        tt_distribution_take(&latest).p50};
    if (all.count)
        row.stalls = (int64_t)(all.count - tt_count_below(all.values, all.count, tt_stall_from_ms(usual_ms)));
    row.stalls += row.activity == TT_IS_STALLED;
    tt_samples_free(&all);
    return row;
}

static double latest(const tt_counters *counters, tt_counter counter, int64_t now_us) {
    const tt_series *lost = counters->series[counter]->lost;
    bool is_lost = lost && lost->count && lost->points[lost->count - 1].value > 0;
    return is_lost || isnan(tt_mean_around(counters, counter, (tt_window){now_us - PRESENT_US, now_us}))
               ? NAN
               : tt_last_value(counters, counter);
}

/* The engines of one server each have a queue and a batch. */
static void read_pages(const tt_run *run, tt_server_row *row) {
    row->waiting = row->running = row->kv_share = NAN;
    for (size_t i = 0; i < run->source_count; i++) {
        const tt_source *page = run->sources[i];
        if ((page != row->source && page->part_of != row->source->id) || !page->series[TT_RUNNING].count)
            continue;
        tt_counters own = tt_counters_of(run, page->id, "");
        double running = latest(&own, TT_RUNNING, run->end.at_us),
               waiting = latest(&own, TT_WAITING, run->end.at_us);
        if (!isnan(running)) row->running = fmax(row->running, 0) + running;
        if (!isnan(waiting)) row->waiting = fmax(row->waiting, 0) + waiting;
        row->kv_share = fmax(row->kv_share, latest(&own, TT_KV_SHARE, run->end.at_us));
    }
}

static void read_counters(const tt_run *run, tt_server_row *row) {
    int64_t now_us = run->end.at_us;
    tt_window present = {now_us - PRESENT_US, now_us};
    tt_counters counters = tt_counters_of(run, row->source->id, "");
    read_pages(run, row);
    row->cache_share = tt_ratio_around(&counters, TT_PREFIX_HITS, TT_PREFIX_QUERIES, (tt_window){0, now_us});
    row->cores = tt_rate_per_us(&counters, TT_SERVER_CPU_US, present);
    row->resident_bytes = latest(&counters, TT_SERVER_RESIDENT_BYTES, now_us);
    row->gpu_share = row->gpu_bytes = NAN;
    row->watts = 1e6 * tt_rate_per_us(&counters, TT_CPU_ENERGY_J, present);
    for (size_t i = 0; i < counters.gpu_count; i++) {
        tt_counters gpu = counters;
        tt_take_gpu(&gpu, counters.gpus[i]);
        double bytes = latest(&gpu, TT_GPU_USED_BYTES, now_us), watts = latest(&gpu, TT_GPU_WATTS, now_us);
        row->gpu_share = fmax(row->gpu_share, latest(&gpu, TT_GPU_BUSY_SHARE, now_us));
        if (!isnan(bytes)) row->gpu_bytes = fmax(row->gpu_bytes, 0) + bytes;
        if (!isnan(watts)) row->watts = fmax(row->watts, 0) + watts;
    }
}

typedef struct {
    tt_model_row row;
    tt_samples ttft_ms, whole_ms;
    tt_gaps_tally gaps;
} model_tally;

static int by_requests(const void *left, const void *right) {
    const tt_model_row *a = left, *b = right;
    return a->ok != b->ok ? (a->ok < b->ok) - (a->ok > b->ok) : strcmp(a->model, b->model);
}

/* One model may be asked through several APIs, which are protocols of their own. */
static void read_requests(const tt_run *run, tt_server_row *row) {
    model_tally *tallies = tt_alloc(run->protocol_count, sizeof *tallies);
    size_t count = 0;
    double prompt_tokens = 0, cached_tokens = 0;
    for (size_t r = 0; r < run->request_count; r++) {
        const tt_request *request = &run->requests[r];
        if (request->source != row->source->id || request->outcome == TT_OUTCOME_CANCELLED) continue;
        const tt_protocol *protocol = tt_run_protocol(run, request->protocol);
        const char *model = *protocol->target.model ? protocol->target.model : protocol->server.model;
        model_tally *own = tallies;
        while (own < tallies + count && strcmp(own->row.model, model) != 0) own++;
        if (own == tallies + count) own->row.model = model, count++;
        ++*(request->outcome == TT_OUTCOME_OK ? &own->row.ok : &own->row.failed);
        if (request->cached_tokens >= 0 && request->prompt_tokens > 0)
            prompt_tokens += (double)request->prompt_tokens, cached_tokens += (double)request->cached_tokens;
        if (request->outcome == TT_OUTCOME_OK && protocol->load.awaited)
            tt_samples_add(&own->whole_ms, tt_ttlt_ms(request));
        if (request->outcome != TT_OUTCOME_OK || protocol->load.awaited) continue;
        tt_samples_add(&own->ttft_ms, tt_ttft_ms(request));
        tt_gaps_add(&own->gaps, request);
    }
    tt_model_row *models = tt_alloc(count, sizeof *models);
    for (size_t i = 0; i < count; i++) {
        models[i] = tallies[i].row;
        models[i].ttft_ms = tt_distribution_take(&tallies[i].ttft_ms);
        models[i].whole_ms = tt_distribution_take(&tallies[i].whole_ms);
        models[i].gap_ms = tt_gaps_finish(&tallies[i].gaps, NULL).ms;
    }
    qsort(models, count, sizeof *models, by_requests);
    row->model_count = TT_MIN(count, TT_MAX_MODEL_ROWS);
    memcpy(row->models, models, row->model_count * sizeof *models);
    if (prompt_tokens > 0) row->cache_share = cached_tokens / prompt_tokens;
    free(models);
    free(tallies);
}

tt_board tt_board_of(const tt_run *recent, size_t server_count, const tt_open_request *open,
                     size_t open_count) {
    tt_board board = {tt_alloc(server_count, sizeof(tt_server_row)),
                      tt_alloc(open_count, sizeof(tt_open_row)), server_count, open_count};
    for (size_t i = 0; i < server_count; i++) {
        board.servers[i].source = recent->sources[i];
        read_counters(recent, &board.servers[i]);
        read_requests(recent, &board.servers[i]);
    }
    for (size_t i = 0; i < open_count; i++) {
        board.rows[i] = row_of(&open[i], recent->end.at_us);
        board.servers[open[i].request.source].open++;
    }
    return board;
}

typedef struct {
    double key;
    tt_open_row row;
} keyed;

static int by_key(const void *left, const void *right) {
    const keyed *a = left, *b = right;
    if (a->key != b->key) return a->key > b->key ? -1 : 1;
    return (a->row.age_ms < b->row.age_ms) - (a->row.age_ms > b->row.age_ms);
}

void tt_sort_board(tt_board *board, tt_row_order order) {
    keyed *items = tt_alloc(board->row_count, sizeof *items);
    for (size_t i = 0; i < board->row_count; i++) {
        const tt_open_row *row = &board->rows[i];
        /* One that still waits has a TTFT of at least its age. */
        const double keys[TT_ROW_ORDERS] = {row->age_ms, isnan(row->ttft_ms) ? row->age_ms : row->ttft_ms,
                                            row->gap_ms, (double)row->stalls,
                                            (double)row->open->request.prompt_bytes};
        items[i] = (keyed){fmax(keys[order], -1), *row};
    }
    qsort(items, board->row_count, sizeof *items, by_key);
    for (size_t i = 0; i < board->row_count; i++) board->rows[i] = items[i].row;
    free(items);
}

void tt_board_free(tt_board *board) {
    free(board->servers);
    free(board->rows);
    *board = (tt_board){0};
}
