#include "cli/sides.h"

#include <stdlib.h>

#include "base/json_write.h"
#include "base/say.h"
#include "record/run_file.h"
#include "render/verdicts.h"

bool tt_side_load(tt_side_files *side, tt_words operands, const tt_selection *selection, tt_error *err) {
    side->selection = *selection;
    bool ok = tt_find_runs(&side->files, &operands, false, err);
    side->runs = tt_alloc(side->files.run_count, sizeof *side->runs);
    for (tt_parts *parts = side->files.runs; ok && side->count < side->files.run_count; parts++) {
        ok = tt_select_stretch(selection, parts, err) &&
             tt_fold(parts, (tt_fold_rules){.into = TT_INTO_BRIEFS}, &side->runs[side->count++], err);
        if (ok) tt_summaries_of(&side->runs[side->count - 1]);
    }
    return ok;
}

bool tt_side_was_read(const tt_side_files *side, tt_error *err) {
    for (size_t i = 0; i < side->count; i++)
        if (!tt_tape_file_check(&side->runs[i].briefs, err)) return false;
    return true;
}

void tt_side_free(tt_side_files *side) {
    for (size_t i = 0; i < side->count; i++) tt_folded_run_free(&side->runs[i]);
    free(side->runs);
    tt_run_files_free(&side->files);
}

static const char *file_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

const char *tt_name_apart(const char *path, const char *other) {
    const char *name = file_name(path);
    if (strcmp(name, file_name(other)) != 0) return name;
    name = path;
    for (size_t i = 0; path[i] && path[i] == other[i]; i++)
        if (path[i] == '/') name = path + i + 1;
    return name;
}

static tt_span folder_of(const char *path) {
    return (tt_span){path, (size_t)(file_name(path) - path)};
}

static bool is_in_folder(const char *path, tt_span folder) {
    return folder_of(path).len == folder.len && strncmp(path, folder.ptr, folder.len) == 0;
}

/* Several runs go by their folder, if they have one to themselves. The caller frees the name. */
static char *name_side(const tt_side_files *side, const tt_run_files *other) {
    const tt_run_files *own = &side->files;
    tt_span folder = folder_of(*own->paths);
    bool by_folder = own->count > 1 && folder.len &&
                     (!is_in_folder(*other->paths, folder) || strcmp(*own->paths, *other->paths) == 0);
    for (size_t i = 1; i < own->count; i++) by_folder &= is_in_folder(own->paths[i], folder);
    tt_buf name = {0};
    tt_buf_add(&name, by_folder ? folder : tt_span_of(tt_name_apart(*own->paths, *other->paths)));
    if (own->count > 1 && !by_folder) tt_buf_printf(&name, " (with %s more)", COUNT(own->count - 1));
    if (side->selection.from) tt_buf_printf(&name, " from %s", side->selection.from);
    if (side->selection.to) tt_buf_printf(&name, " to %s", side->selection.to);
    return tt_buf_take(&name);
}

static void add_comparison(const tt_comparison *comparison, const char *base, const char *new,
                           tt_verdict_output *tables) {
    tt_verdict_table table = tt_render_comparison(comparison, base, new, tt_verdict_output_next_json(tables));
    /* A CI service follows a test case by its name, so that is the one that JSON has. */
    for (size_t i = 0; tables->format == TT_AS_JUNIT && i < comparison->row_count; i++)
        tt_span_copy(table.rows[i + 1].cells[0], sizeof table.rows->cells[0],
                     tt_span_of(tt_measure_name(comparison->rows[i].change.measure).text));
    tt_verdict_output_add(tables, table);
}

void tt_compare_groups(const tt_summary *summaries, size_t count, tt_compare_rules rules,
                       tt_verdict_output *tables) {
    for (size_t i = 1; i < count; i++) {
        tt_comparison comparison = tt_compare((tt_side){summaries, 1}, (tt_side){&summaries[i], 1}, rules);
        add_comparison(&comparison, NULL, NULL, tables);
    }
}

/* Real traffic opens its groups in whatever order it comes, so they are matched by name. */
static const tt_protocol *group_like(const tt_run *run, const tt_protocol *wanted, size_t place) {
    for (const tt_protocol *own = run->protocols;
         tt_protocol_is_observed(wanted) && own < run->protocols + run->protocol_count; own++)
        if (strcmp(own->target.model, wanted->target.model) == 0 &&
            own->load.awaited == wanted->load.awaited &&
            tt_span_is(tt_span_of(own->labels), wanted->labels ? wanted->labels : ""))
            return own;
    return &run->protocols[run->protocol_count > 1 ? place : 0];
}

/* They borrow from the side's own. The caller frees the array. */
static tt_summary *summaries_like(const tt_side_files *side, const tt_protocol *wanted, size_t place) {
    tt_summary *summaries = tt_alloc(side->count, sizeof *summaries);
    for (size_t i = 0; i < side->count; i++) {
        const tt_folded_run *own = &side->runs[i];
        summaries[i] = own->summaries[group_like(&own->run, wanted, place) - own->run.protocols];
    }
    return summaries;
}

static void compare_group(const tt_side_files *base, const tt_side_files *new, size_t place,
                          tt_compare_rules rules, tt_verdict_output *tables) {
    const tt_run *first = &base->runs->run;
    const tt_protocol *wanted = &first->protocols[first->protocol_count > 1 ? place : 0];
    tt_summary *before = summaries_like(base, wanted, place), *after = summaries_like(new, wanted, place);
    if (base->selection.group || tt_is_selected(&base->selection, before) ||
        tt_is_selected(&new->selection, after)) {
        tt_comparison comparison =
            tt_compare((tt_side){before, base->count}, (tt_side){after, new->count}, rules);
        char *base_name = name_side(base, &new->files), *new_name = name_side(new, &base->files);
        add_comparison(&comparison, base_name, new_name, tables);
        free(base_name);
        free(new_name);
    }
    free(before);
    free(after);
}

static void refuse_groups(size_t one, size_t other, tt_verdict_output *tables) {
    tt_verdict_table table = {TT_INCOMPARABLE};
    tt_buf text = {0}, *json = tt_verdict_output_next_json(tables);
    tt_buf_printf(&text, "Not comparable: the runs differ in their number of groups (%zu, against %zu).", one,
                  other);
    tt_verdict_table_set_headline(&table, &text);
    tt_verdict_table_add_note(&table, "next", "choose one with --group N");
    tt_json_put_text(json, "verdict", tt_verdict_name(table.verdict));
    tt_verdict_table_json(&table, json);
    tt_verdict_output_add(tables, table);
}

bool tt_compare_sides(const tt_side_files *base, const tt_side_files *new, int64_t group,
                      tt_compare_rules rules, tt_verdict_output *tables, tt_error *err) {
    size_t groups = base->runs->run.protocol_count, other = groups;
    for (size_t i = 0; i < base->count + new->count; i++) {
        const tt_run *run = i < base->count ? &base->runs[i].run : &new->runs[i - base->count].run;
        if (run->protocol_count > 1 && !tt_check_group(run, group, err)) return false;
        if (run->protocol_count != groups) other = run->protocol_count;
    }
    if (other == groups && !tt_check_group(&base->runs->run, group, err)) return false;
    if (group) {
        compare_group(base, new, (size_t)group - 1, rules, tables);
    } else if (other != groups) {
        refuse_groups(groups, other, tables);
    } else {
        for (size_t place = 0; place < groups; place++) compare_group(base, new, place, rules, tables);
    }
    return tt_side_was_read(base, err) && tt_side_was_read(new, err);
}
