#include "cli/ranks.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/date.h"
#include "os/clock.h"

/* Ranks that a launcher starts together round their clocks up to the same mark, unless one falls between
 * them. */
enum { START_GRID_US = 10000000, LEAST_LEAD_US = 3000000 };

static const struct launcher {
    const char *rank, *ranks;
    const char *job[3]; /* equal among the ranks, and different from job to job */
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"PMI_RANK", "PMI_SIZE"},
    /* Not SLURM_NTASKS, which a batch script's one process has too. */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    /* Kubernetes tells a pod its index alone, and starts pods far apart. */
    {"JOB_COMPLETION_INDEX"},
};

static int64_t number_in(const char *variable) {
    int64_t number = TT_UNKNOWN;
    if (variable) tt_parse_digits(tt_span_of(getenv(variable)), &number);
    return number;
}

static const struct launcher *find_launcher(const tt_load_settings *settings) {
    for (const struct launcher *launcher = launchers; launcher < launchers + TT_COUNT(launchers); launcher++)
        if (number_in(launcher->rank) >= 0 &&
            (launcher->ranks ? number_in(launcher->ranks) : settings->ranks) > 1)
            return launcher;
    return NULL;
}

static bool parse_start(const char *text, int64_t *unix_us, tt_error *err) {
    tt_span typed = tt_span_trim(tt_span_of(text));
    double seconds = 0;
    if (tt_parse_number(tt_span_skip(typed, tt_span_starts(typed, "@")), &seconds) && seconds < 1e10) {
        *unix_us = llround(seconds * (double)TT_US_PER_S);
    } else if (!tt_parse_date(typed, unix_us)) {
        return tt_fail(
            err, "give Unix seconds, as from $(($(date +%s) + 30)), or a time such as 2030-01-31T12:00:00Z",
            "--start-at cannot be '%s'", text);
    }
    int64_t ago_us = tt_wall_us() - *unix_us;
    return ago_us <= 0 || tt_fail(err, "give a later time; one with no zone is UTC", "--start-at was %s ago",
                                  tt_format_ms(tt_ms(ago_us)).text);
}

static uint64_t shared_salt(const struct launcher *launcher, int64_t start_unix_us) {
    uint64_t salt = TT_HASH_START;
    for (size_t i = 0; launcher && launcher->job[i]; i++)
        salt = tt_hash(salt, tt_span_of(getenv(launcher->job[i])));
    return tt_mix(salt, start_unix_us);
}

bool tt_choose_rank(const tt_load_settings *settings, tt_trial *trial, uint64_t *salt, tt_error *err) {
    const struct launcher *launcher = settings->ranks == 1 ? NULL : find_launcher(settings);
    trial->ranks = settings->ranks > 0 ? settings->ranks : launcher ? number_in(launcher->ranks) : 1;
    trial->rank = settings->rank >= 0 ? settings->rank : launcher ? number_in(launcher->rank) : TT_UNKNOWN;
    if (trial->ranks == 1 && trial->rank < 0) trial->rank = 0;
    if (trial->rank < 0)
        return tt_fail(err, "give --rank, or start it with mpirun, srun or an indexed Job",
                       "--ranks is given, but no rank");
    if (trial->rank >= trial->ranks || trial->ranks > TT_MAX_RANKS)
        return tt_fail(err, "ranks count from 0; give --ranks, of at most 10,000",
                       "there is no rank %lld of %lld", (long long)trial->rank, (long long)trial->ranks);
    trial->start_unix_us = TT_UNKNOWN;
    if (settings->start_at && !parse_start(settings->start_at, &trial->start_unix_us, err)) return false;
    if (trial->ranks == 1) return true;
    if (!settings->start_at && !(launcher && launcher->ranks))
        return tt_fail(err, "give every rank the same --start-at, late enough for all to be up",
                       "the ranks have no start time to agree on");
    if (!settings->start_at)
        trial->start_unix_us = ((tt_wall_us() + LEAST_LEAD_US) / START_GRID_US + 1) * START_GRID_US;
    if (!settings->salt) *salt = shared_salt(launcher, trial->start_unix_us);
    return true;
}

char *tt_rank_file_name(const char *output, const tt_trial *trial) {
    char dated[48];
    time_t start = (time_t)(trial->start_unix_us / TT_US_PER_S);
    struct tm utc;
    strftime(dated, sizeof dated, "tokentail-%Y%m%d-%H%M%S.jsonl", gmtime_r(&start, &utc));
    tt_span stem = tt_span_of(output ? output : dated);
    bool has_ending = tt_span_ends(stem, ".jsonl");
    if (has_ending) stem.len -= strlen(".jsonl");
    tt_buf name = {0};
    tt_buf_add(&name, stem);
    if (!tt_span_starts(stem, "/dev/")) tt_buf_printf(&name, ".rank%lld", (long long)trial->rank);
    tt_buf_puts(&name, has_ending ? ".jsonl" : "");
    return tt_buf_take(&name);
}
