#include "record/source.h"

#include <stdlib.h>

#include "base/text.h"

static const char *const role_names[] = {"server", "gateway", "replica", "host", "gpu", NULL};

#define SOURCE(...) TT_FIELD(tt_source, __VA_ARGS__, )
const tt_field tt_source_fields[] = {
    SOURCE(id, COUNT),
    SOURCE(role, ENUM, role_names),
    SOURCE(part_of, COUNT),
    SOURCE(name, TEXT),
    SOURCE(model, TEXT),
    SOURCE(settings, JSON),
    SOURCE(clock_offset_us, NUMBER),
    SOURCE(clock_error_us, NUMBER),
    SOURCE(addresses, TEXT),
    SOURCE(machines, TEXT),
    SOURCE(is_named_by_replies, FLAG),
    {0},
};

#define WATCHED(...) TT_FIELD(tt_watched, __VA_ARGS__, )
const tt_field tt_watched_fields[] = {
    WATCHED(process, TEXT), WATCHED(pid, COUNT),     WATCHED(neighbours, TEXT), WATCHED(gpu, TEXT),
    WATCHED(cpu_us, COUNT), WATCHED(settings, TEXT), WATCHED(trouble, TEXT),    {0},
};

tt_source tt_source_blank(tt_source_role role, int64_t part_of, tt_span name) {
    tt_source source = {.role = role};
    tt_fields_reset(tt_source_fields, &source);
    tt_fields_reset(tt_watched_fields, &source.watched);
    source.part_of = part_of;
    tt_text_clean(source.name, sizeof source.name, name);
    return source;
}

tt_source tt_source_copy(const tt_source *source, int64_t since_us) {
    tt_source copy = *source;
    copy.first_part = copy.next_part = NULL;
    tt_fields_unshare(tt_source_fields, &copy);
    for (tt_series *series = copy.series; series < copy.series + TT_COUNTER_COUNT; series++) {
        size_t old = tt_points_before(series, since_us), count = series->count - old;
        tt_point *points = count ? tt_alloc(count, sizeof *points) : NULL;
        if (count) memcpy(points, series->points + old, count * sizeof *points);
        *series = (tt_series){points, count, count};
    }
    return copy;
}

void tt_source_free(tt_source *source) {
    tt_fields_free(tt_source_fields, source);
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) free(source->series[i].points);
}

const char *tt_source_role_name(tt_source_role role) {
    return role_names[role];
}

tt_span tt_address_in(const char *name) {
    const char *scheme_end = strstr(name, "://");
    if (!scheme_end) return tt_span_of(name);
    const char *host = scheme_end + strlen("://");
    return (tt_span){host, strcspn(host, "/? ")};
}
