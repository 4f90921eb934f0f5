#include "cli/choices.h"

#include "analysis/presets.h"
#include "cli/commands.h"
#include "cli/measurement_options.h"
#include "experiment/recipes.h"
#include "target/services.h"

static void add(tt_buf *out, const char *word) {
    tt_buf_printf(out, " %s", word);
}

static void add_scenarios(tt_buf *out) {
    for (const tt_shipped_scenario *each = tt_shipped_scenarios; each->name; each++) add(out, each->name);
}

/* Of a help line such as "text, json or markdown", or operands such as "bash|zsh|fish". */
static void add_listed(const char *list, tt_buf *out) {
    while (*(list += strspn(list, ", |"))) {
        tt_span word = {list, strcspn(list, ", |")};
        list += *list == '(' ? strcspn(list, ",") : word.len;
        if (*word.ptr != '(' && !tt_span_is(word, "or")) tt_buf_printf(out, " %.*s", TT_SPAN_ARGS(word));
    }
}

void tt_choices_for_option(const tt_option *option, tt_buf *out) {
    tt_span name = tt_span_of(option->name);
    if (tt_span_is(name, "scenario")) {
        add_scenarios(out);
    } else if (tt_span_is(name, "budget")) {
        for (size_t i = 0; tt_preset_name(i); i++) add(out, tt_preset_name(i));
    } else if (tt_span_is(name, "recipe")) {
        for (const tt_recipe *recipe = tt_recipes; recipe->name; recipe++) add(out, recipe->name);
    } else if (tt_span_is(name, "api")) {
        for (const tt_api *const *api = tt_apis; *api; api++) add(out, (*api)->name);
        for (const tt_api *const *api = tt_pooling_apis; *api; api++) add(out, (*api)->name);
    } else if (tt_span_is(name, "format") || tt_span_is(name, "arrivals")) {
        add_listed(option->help, out);
    }
}

void tt_choices_for_operand(const tt_command *command, tt_buf *out) {
    if (command == &tt_command_scenario) add_scenarios(out);
    if (command == &tt_command_completion) add_listed(command->operands, out);
    if (!strstr(command->operands, "TARGET")) return;
    for (const tt_server_kind *kind = tt_server_kinds; kind->name; kind++)
        if (kind->short_name) add(out, kind->short_name);
    for (const tt_service *const *service = tt_services; *service; service++) add(out, (*service)->name);
}
