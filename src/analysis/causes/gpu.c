/* The model does not have the GPU to itself, or is not wholly on it. */
#include "analysis/causes/calm.h"

#include "analysis/gpus.h"

/* A modest figure for how much faster a GPU reads its memory than a CPU does. */
static const double GPU_SPEEDUP = 5;
static const double MIN_BUSY_CORES = 0.7;

static double others_share(const tt_counters *counters, tt_window window) {
    return tt_mean_around(counters, TT_GPU_OTHERS_SHARE, window);
}

static const tt_loss TO_OTHERS = {TT_GPU_OTHERS_SHARE, others_share};

/* A model that is split over several GPUs goes at the pace of the one that is shared most. */
static const tt_source *take_most_shared(tt_counters *counters, tt_window window) {
    const tt_source *gpu = tt_worst_gpu(counters, TT_GPU_OTHERS_SHARE, window);
    tt_take_gpu(counters, gpu);
    return gpu;
}

static tt_confidence find_contention(const tt_case *whole, tt_finding *finding) {
    tt_counters counters = *whole->counters;
    const tt_source *gpu = take_most_shared(&counters, whole->span);
    tt_case run_case = *whole;
    run_case.counters = &counters;
    double share = others_share(&counters, run_case.span);
    if (isnan(share)) return TT_NOT_FOUND;
    finding->cost_ms = fmin(share, 0.95) * (run_case.decode_ms + run_case.all_waits.prefill_ms);
    NOTE(finding, gpu_shared, share,
         .with = {tt_or_zero(tt_max_around(&counters, TT_GPU_OTHER_PROCESSES, run_case.span))});
    if (gpu && counters.gpu_count > 1) tt_quote(NOTE(finding, which_gpu, 0), gpu->name);
    if (gpu && *gpu->watched.neighbours) tt_quote(NOTE(finding, gpu_neighbour, 0), gpu->watched.neighbours);
    return tt_weigh_by_calm(&run_case, TO_OTHERS, finding) ? TT_HIGH : TT_NOT_FOUND;
}

static tt_confidence explain_contention(const tt_case *whole, const tt_stall *stall, tt_sign *sign) {
    tt_counters counters = *whole->counters;
    take_most_shared(&counters, tt_stall_window(stall));
    tt_case run_case = *whole;
    run_case.counters = &counters;
    tt_window window = tt_sampled_around(&counters, TT_GPU_OTHERS_SHARE, tt_stall_window(stall));
    double share = tt_max_around(&counters, TT_GPU_OTHERS_SHARE, window);
    if (!(share >= 0.1 && share * tt_window_ms(window) >= tt_stall_excess_ms(whole, stall) / 2))
        return TT_NOT_FOUND;
    *sign = SIGN(gpu_in_stall, 0);
    return tt_stands_out(&run_case, TO_OTHERS, stall, sign) ? TT_MEDIUM : TT_NOT_FOUND;
}

static tt_confidence find_fallback(const tt_case *run_case, tt_finding *finding) {
    const tt_server *server = run_case->server;
    const tt_counters *counters = run_case->counters;
    double room_bytes = tt_sum_over_gpus(counters, TT_GPU_TOTAL_BYTES, TT_ALL_TIME),
           all_bytes = tt_known(server->loaded_bytes), on_gpu_bytes = tt_known(server->gpu_bytes);
    bool server_says = all_bytes > 0 && on_gpu_bytes >= 0;
    if (!server_says) {
        /* A Mac's GPU reads mapped weights in place, so its use of memory says nothing of them. */
        if (counters->series[TT_MEMORY_PRESSURE_LEVEL]->count) return TT_NOT_FOUND;
        double held_bytes = tt_sum_over_gpus(counters, TT_GPU_SERVER_BYTES, run_case->span);
        /* Behind a tunnel the model is on another machine, and this one's empty GPU tells nothing. */
        bool runs_here =
            !isnan(held_bytes) || tt_rate_per_us(counters, TT_BUSY_US, run_case->span) >= MIN_BUSY_CORES;
        if (!runs_here) return TT_NOT_FOUND;
        all_bytes = tt_known(server->model_bytes);
        on_gpu_bytes = fmin(held_bytes, tt_sum_over_gpus(counters, TT_GPU_USED_BYTES, run_case->span));
    }
    /* With no GPU to fall back from, the CPU is simply where the model runs. */
    bool has_gpu = on_gpu_bytes > 0 || room_bytes > 0 ||
                   tt_span_starts(tt_span_of(tt_machine_of(run_case).gpu), "Apple");
    double on_cpu = 1 - on_gpu_bytes / all_bytes;
    if (!has_gpu || !(on_cpu > 0)) return TT_NOT_FOUND;
    finding->cost_ms = run_case->decode_ms * (1 - 1 / (on_cpu * GPU_SPEEDUP + 1 - on_cpu));
    /* The embedding table stays in main memory by design, so by sizes alone a small rest proves nothing. */
    if (!tt_slows_the_answer(run_case, finding->cost_ms) || (!server_says && on_cpu < 0.2))
        return TT_NOT_FOUND;
    tt_add_sign(&finding->signs,
                (tt_sign){server_says ? TT_SIGN_said_on_cpu : TT_SIGN_seen_on_cpu, on_gpu_bytes, all_bytes});
    NOTE(finding, share_on_cpu, on_cpu, .with = {GPU_SPEEDUP});
    return TT_HIGH;
}

const tt_cause tt_cause_gpu_contention = {
    "gpu-contention",        TT_PHASE_GAP, find_contention,
    explain_contention,      TT_BY_HOST,   .blind_where = TT_WITHOUT_PROCESS,
    .slows_everything = true};
const tt_cause tt_cause_cpu_fallback = {"cpu-fallback", TT_PHASE_GAP, find_fallback,
                                        .blind_where = TT_WITHOUT_PROCESS, .slows_everything = true};
