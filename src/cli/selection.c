#include "cli/selection.h"

#include <stdio.h>

#include "base/say.h"
#include "record/moment.h"

/* "--from 09:00" on a run that began at 09:10 means its start, and not the next morning. */
static const int64_t CLOCK_SLACK_US = 3600 * TT_US_PER_S;

static int64_t end_of_part(const tt_part *part) {
    tt_run run = tt_run_blank();
    tt_run_reader *reader = tt_run_reader_open(part->path, &(tt_error){0});
    int64_t end_us = TT_UNKNOWN;
    if (reader) tt_run_reader_divert_samples(reader, NULL, NULL);
    for (; reader && tt_run_reader_next(reader, &run, &(tt_error){0}); tt_run_drop_requests(&run))
        end_us = TT_MAX(end_us, run.requests->end_us);
    tt_run_reader_close(reader);
    end_us = TT_MAX(end_us, run.end.at_us);
    tt_run_free(&run);
    return end_us;
}

/* Several proxies may have run side by side, so each recording's last part has a say. */
static int64_t end_of(const tt_parts *parts) {
    int64_t end_us = 0;
    bool has_ended = false;
    for (const tt_part *part = parts->items + parts->count; part-- > parts->items;) {
        has_ended = has_ended && tt_are_of_one_recording(part, part + 1);
        int64_t own_us = has_ended ? TT_UNKNOWN : end_of_part(part);
        if (own_us >= 0) end_us = TT_MAX(end_us, own_us + tt_part_shift_us(parts, part)), has_ended = true;
    }
    return end_us;
}

static int64_t earliest_meant_us(const tt_parts *parts) {
    int64_t start_us = tt_parts_start_us(parts), origin_us = TT_MAX(parts->items->started_unix_us, 0),
            midnight_us = 0;
    tt_parse_moment(TT_SPAN("00:00"), origin_us + start_us - CLOCK_SLACK_US, &midnight_us);
    return midnight_us - origin_us <= start_us ? midnight_us - origin_us : start_us - CLOCK_SLACK_US;
}

static bool parse(const tt_parts *parts, const char *prefix, const char *name, const char *typed,
                  int64_t not_before_us, int64_t *at_us, tt_error *err) {
    tt_span text = tt_span_trim(tt_span_of(typed));
    bool is_from_end = tt_span_starts(text, "-");
    int64_t origin_us = parts->items->started_unix_us, us = 0;
    if (tt_parse_duration(tt_span_skip(text, is_from_end || tt_span_starts(text, "+")), &us)) {
        *at_us = is_from_end ? end_of(parts) - us : tt_parts_start_us(parts) + us;
        return true;
    }
    if (!tt_parse_moment(text, TT_MAX(origin_us, 0) + not_before_us, &us))
        return tt_fail(err,
                       "give a time such as 14:05, a date such as 2026-03-02T14:05, +10m from the start, or "
                       "-1h from the end",
                       "--%s%s cannot be '%s'", prefix, name, typed);
    *at_us = us - origin_us;
    return origin_us > 0 || tt_fail(err, "give a time from its start, such as +10m",
                                    "%s does not say when it began", parts->items->path);
}

/* A time of day is taken to come after the start. It was a slip if that puts it far beyond the run's end. */
static bool means_the_day_before(const tt_parts *parts, const char *typed) {
    const int64_t day_us = INT64_C(24) * 3600 * TT_US_PER_S;
    int64_t from_us = TT_MAX(parts->from_us, tt_parts_start_us(parts)),
            early_us = from_us - (parts->to_us - day_us);
    bool is_time_of_day = strchr(typed, ':') && !strchr(typed, '-');
    return is_time_of_day && early_us < day_us / 2 && early_us < parts->to_us - end_of(parts);
}

bool tt_select_stretch(const tt_selection *selection, tt_parts *parts, tt_error *err) {
    if (!selection->from && !selection->to) return true;
    const char *prefix = selection->option_prefix ? selection->option_prefix : "";
    if (!parts->items->is_file)
        return tt_fail(err, "name the file itself, which may be compressed",
                       "--%sfrom and --%sto need a file, and %s is none", prefix, prefix, parts->items->path);
    /* Its reader tells what is wrong. */
    if (!parts->items->has_protocols) return true;
    int64_t start_us = tt_parts_start_us(parts);
    if ((selection->from &&
         !parse(parts, prefix, "from", selection->from, earliest_meant_us(parts), &parts->from_us, err)) ||
        (selection->to && !parse(parts, prefix, "to", selection->to,
                                 (selection->from ? parts->from_us : start_us) + 1, &parts->to_us, err)))
        return false;
    if (parts->to_us <= parts->from_us || (selection->to && means_the_day_before(parts, selection->to)))
        return tt_fail(err, "give a later time, or a date with it", "--%sto is not after %s", prefix,
                       selection->from ? "the start of the period" : "the start of the run");
    const tt_header header = {.started_unix_us = parts->items->started_unix_us};
    const unsigned form = TT_WITH_DATE | TT_WITH_SECONDS | TT_WITH_ZONE;
    fprintf(stderr, "%s from %s to %s\n", *prefix ? "replaying" : "reading",
            selection->from ? tt_format_moment(&header, parts->from_us, form).text : "the start",
            selection->to ? tt_format_moment(&header, parts->to_us, form).text : "the end");
    return true;
}

bool tt_check_group(const tt_run *run, int64_t group, tt_error *err) {
    return group <= (int64_t)run->protocol_count ||
           tt_fail(err, "tokentail show lists them in order", "there is no group %s: the run has %zu",
                   COUNT(group), run->protocol_count);
}

bool tt_is_selected(const tt_selection *selection, const tt_summary *summary) {
    if (selection->group) return summary->protocol - summary->run->protocols + 1 == selection->group;
    return (!selection->from && !selection->to) || summary->cold ||
           summary->ok + summary->failed + summary->cancelled + summary->unsent;
}

bool tt_keep_only_group(tt_run *run, int64_t group, tt_error *err) {
    if (!group || !tt_check_group(run, group, err)) return !group;
    tt_protocol kept = run->protocols[group - 1];
    for (size_t i = 0; i < run->protocol_count; i++)
        if (run->protocols[i].id != kept.id) tt_fields_free(tt_protocol_fields, &run->protocols[i]);
    run->protocols[0] = kept;
    run->protocol_count = 1;
    size_t count = 0;
    for (size_t i = 0; i < run->request_count; i++) {
        if (run->requests[i].protocol == kept.id) {
            run->requests[count++] = run->requests[i];
        } else {
            tt_request_free(&run->requests[i]);
        }
    }
    run->request_count = count;
    tt_run_link_requests(run);
    return true;
}
