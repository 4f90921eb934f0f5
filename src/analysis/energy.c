#include "analysis/energy.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/books.h"
#include "analysis/gpus.h"
#include "analysis/identity.h"

static const double LEAST_COVERED_SHARE = 2.0 / 3, S_PER_HOUR = 3600;

tt_window tt_extent_of(const tt_windows *windows) {
    tt_window extent = windows->count ? windows->items[0] : TT_ALL_TIME;
    for (size_t i = 1; i < windows->count; i++) {
        extent.from_us = TT_MIN(extent.from_us, windows->items[i].from_us);
        extent.to_us = TT_MAX(extent.to_us, windows->items[i].to_us);
    }
    return extent;
}

static double seconds_of(tt_window window) {
    return tt_window_ms(window) / 1e3;
}

static bool was_lost(const tt_source *source, tt_window window) {
    const tt_series *lost = &source->series[TT_LOST];
    for (size_t i = 0; i < lost->count && lost->points[i].at_us < window.to_us; i++)
        if (lost->points[i].value > 0 && (i + 1 == lost->count || lost->points[i + 1].at_us > window.from_us))
            return true;
    return false;
}

/* An exporter repeats its last reading until it takes the next, for DCGM's 30 s later. So a value is known to
 * be of its stamp's time only where it has just changed. */
static bool is_fresh(const tt_series *series, const tt_point *point) {
    if (point > series->points) return point->value != point[-1].value;
    return series->count > 2 && point[1].value != point->value && point[2].value != point[1].value;
}

typedef struct {
    double joules, seconds;
} metered;

/* Only between samples that lie within the window: one outside it holds a rest, or another load. */
static void meter(const tt_source *source, tt_counter counter, tt_window window, metered *sum) {
    const tt_series *series = &source->series[counter];
    bool is_total = counter != TT_GPU_WATTS;
    const tt_point *from = NULL;
    for (size_t i = 0; i < series->count && series->points[i].at_us <= window.to_us; i++) {
        const tt_point *to = &series->points[i];
        if (to->at_us < window.from_us || ((is_total || !from) && !is_fresh(series, to))) continue;
        tt_window between = {from ? from->at_us : to->at_us, to->at_us};
        double joules = !from      ? -1
                        : is_total ? to->value - from->value
                                   : (from->value + to->value) / 2 * seconds_of(between);
        /* A total that falls was reset. */
        if (joules >= 0 && !was_lost(source, between))
            sum->joules += joules, sum->seconds += seconds_of(between);
        from = to;
    }
}

static double mean_watts(const tt_source *source, tt_counter counter, const tt_windows *answering,
                         double *covered_share) {
    metered sum = {0};
    double seconds = 0;
    for (size_t i = 0; i < answering->count; i++) {
        meter(source, counter, answering->items[i], &sum);
        seconds += seconds_of(answering->items[i]);
    }
    *covered_share = fmin(*covered_share, sum.seconds / seconds);
    return sum.seconds >= LEAST_COVERED_SHARE * seconds ? sum.joules / sum.seconds : NAN;
}

static int64_t server_of(const tt_run *run, int64_t id) {
    const tt_source *source = tt_run_source(run, id);
    return source && source->part_of >= 0 ? source->part_of : id;
}

/* By their ids: the servers that took its requests, and the replicas that did. */
typedef struct {
    bool *servers;
    size_t replicas;
} takers;

static takers takers_of(const tt_summary *summary) {
    const tt_run *run = summary->run;
    takers found = {tt_alloc(run->source_count, sizeof(bool))};
    bool *has_taken = tt_alloc(run->source_count, sizeof(bool));
    found.servers[summary->source] = true;
    for (size_t i = 0; i < summary->measured.count; i++) {
        const tt_source *source = tt_run_source(run, tt_source_of(run, summary->measured.items[i]));
        if (!source || has_taken[source->id]) continue;
        has_taken[source->id] = found.servers[server_of(run, source->id)] = true;
        found.replicas++;
    }
    free(has_taken);
    found.replicas = TT_MAX(TT_MAX(found.replicas, summary->counters.untold_replicas), 1);
    return found;
}

static size_t list_parts(const tt_run *run, const bool *servers, tt_source_role role,
                         const tt_source **parts) {
    size_t count = 0;
    for (size_t i = run->source_count; i-- > 0;)
        if (run->sources[i]->role == role && run->sources[i]->part_of >= 0 &&
            servers[run->sources[i]->part_of])
            parts[count++] = run->sources[i];
    return count;
}

/* Keeps those that the server uses, and returns how many. An old file sums them all in one, "localhost". */
static size_t meter_gpus(const tt_source **gpus, size_t count, const tt_windows *answering,
                         tt_energy *energy) {
    tt_window extent = tt_extent_of(answering);
    if (count == 1 && strcmp(gpus[0]->name, "localhost") == 0) return 0;
    count = tt_keep_gpus_in_use(gpus, count, extent);
    double watts = 0;
    energy->gpus_are_servers = true;
    for (size_t i = 0; i < count; i++) {
        energy->gpus_are_servers &= tt_gpu_shows_server(gpus[i], extent);
        tt_counter counter = gpus[i]->series[TT_GPU_ENERGY_J].count ? TT_GPU_ENERGY_J : TT_GPU_WATTS;
        if (!gpus[i]->series[counter].count) continue;
        energy->metered_gpus++;
        watts += mean_watts(gpus[i], counter, answering, &energy->covered_share);
    }
    if (energy->metered_gpus) energy->gpu_watts = watts;
    return count;
}

/* Some systems show a count that never moves. */
static bool has_cpu_energy(const tt_source *host) {
    const tt_series *total = &host->series[TT_CPU_ENERGY_J];
    return total->count && total->points->value != total->points[total->count - 1].value;
}

static void meter_cpus(const tt_source **hosts, size_t count, const tt_windows *answering,
                       tt_energy *energy) {
    double watts = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_new = has_cpu_energy(hosts[i]);
        /* A machine with no name could be any of the others. */
        for (size_t j = 0; j < i && is_new; j++)
            is_new = !has_cpu_energy(hosts[j]) || (*hosts[i]->machines && *hosts[j]->machines &&
                                                   !tt_are_on_one_machine(hosts[i], hosts[j]));
        if (!is_new) continue;
        energy->metered_machines++;
        watts += mean_watts(hosts[i], TT_CPU_ENERGY_J, answering, &energy->covered_share);
    }
    if (energy->metered_machines) energy->cpu_watts = watts;
}

/* Our own watch names no machine. */
static bool has_local_gpu(const tt_source *const *gpus, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!*gpus[i]->machines) return true;
    return false;
}

static size_t keep_remote(const tt_source **hosts, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (*hosts[i]->machines) hosts[kept++] = hosts[i];
    return kept;
}

static bool overlaps(const tt_request *request, const tt_windows *answering) {
    for (size_t i = 0; request->sent_us >= 0 && i < answering->count; i++)
        if (request->sent_us < answering->items[i].to_us && request->end_us > answering->items[i].from_us)
            return true;
    return false;
}

/* Models differ too much in the energy of a token for any split between them to be fair. */
static bool is_shared(const tt_summary *summary, const bool *servers, const tt_windows *answering) {
    const tt_run *run = summary->run;
    const tt_protocol *own = summary->protocol;
    if ((own->load.ranks > 1 && own->load.rank >= 0) || own->load.missing_ranks > 0) return true;
    /* A run too large to keep its requests shows only what could have overlapped. */
    if ((int64_t)summary->measured.count < summary->ok)
        return run->protocol_count > 1 && (own->load.mix_share > 0 || tt_protocol_is_observed(own));
    for (const tt_request *other = run->requests; other < run->requests + run->request_count; other++)
        if (other->protocol != own->id && overlaps(other, answering) && tt_source_of(run, other) >= 0 &&
            servers[server_of(run, tt_source_of(run, other))])
            return true;
    return false;
}

static void count_gpus(const tt_protocol *protocol, size_t seen, size_t replicas, tt_energy *energy) {
    if (protocol->gpu_price_per_hour > 0) energy->price_per_hour = protocol->gpu_price_per_hour;
    if (protocol->gpus > 0) {
        energy->gpus = (double)protocol->gpus, energy->basis = TT_GPUS_GIVEN;
    } else if (seen) {
        energy->gpus = (double)seen,
        energy->basis = energy->gpus_are_servers ? TT_GPUS_OF_SERVER : TT_GPUS_BUSY;
    } else if (energy->price_per_hour > 0) {
        energy->gpus = (double)replicas, energy->basis = TT_GPUS_ASSUMED;
    }
}

tt_energy tt_energy_of(const tt_summary *summary, const tt_windows *answering) {
    tt_energy energy = {.gpus = NAN,
                        .price_per_hour = NAN,
                        .gpu_watts = NAN,
                        .cpu_watts = NAN,
                        .watts = NAN,
                        .joules = NAN,
                        .joules_per_token = NAN,
                        .covered_share = NAN};
    const tt_source *server = tt_run_source(summary->run, summary->source);
    /* Nothing shows how the replicas of one machine share its power. */
    if (!server || server->part_of >= 0 || !answering->count || summary->protocol->kind == TT_PREDICTED)
        return energy;
    const tt_source **parts = tt_alloc(summary->run->source_count, sizeof(tt_source *));
    takers took = takers_of(summary);
    size_t seen =
        meter_gpus(parts, list_parts(summary->run, took.servers, TT_SOURCE_GPU, parts), answering, &energy);
    bool works_here = seen ? has_local_gpu(parts, seen)
                           : !summary->counters.series[TT_CLIENT_CPU_US]->count || tt_saw_the_model(summary);
    size_t hosts = list_parts(summary->run, took.servers, TT_SOURCE_HOST, parts);
    /* Behind a tunnel or a gateway, our own machine is not where the work is done. */
    meter_cpus(parts, works_here ? hosts : keep_remote(parts, hosts), answering, &energy);
    free(parts);
    count_gpus(summary->protocol, seen, took.replicas, &energy);

    bool has_meters = energy.metered_gpus || energy.metered_machines;
    if (has_meters && fmax((double)seen, tt_known(summary->protocol->gpus)) > (double)energy.metered_gpus) {
        energy.withheld = TT_WITHHELD_UNREAD_GPUS;
    } else if (has_meters) {
        energy.watts =
            (energy.metered_gpus ? energy.gpu_watts : 0) + (energy.metered_machines ? energy.cpu_watts : 0);
        if (isnan(energy.watts)) energy.withheld = TT_WITHHELD_FEW_SAMPLES;
    }
    if ((has_meters || energy.basis) && is_shared(summary, took.servers, answering)) {
        energy.withheld = TT_WITHHELD_SHARED;
    } else if (summary->output_tokens_per_s > 0) {
        energy.joules_per_token = energy.watts / summary->output_tokens_per_s;
        energy.joules = energy.joules_per_token * (double)summary->output_tokens;
    }
    free(took.servers);
    return energy;
}

double tt_tokens_per_gpu_s(const tt_energy *energy, double tokens_per_s) {
    return energy->withheld == TT_WITHHELD_SHARED || energy->basis == TT_GPUS_ASSUMED
               ? NAN
               : tokens_per_s / energy->gpus;
}

double tt_cost_per_million(const tt_energy *energy, double tokens_per_s) {
    if (energy->withheld == TT_WITHHELD_SHARED || !(tokens_per_s > 0)) return NAN;
    return energy->gpus * energy->price_per_hour / S_PER_HOUR / tokens_per_s * 1e6;
}
