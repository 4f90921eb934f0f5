#include "render/answers.h"

#include "analysis/metric.h"
#include "base/json_write.h"
#include "base/say.h"

void tt_describe_answers(const int64_t answers[TT_VALIDITIES], tt_buf *out) {
    static const char *const faults[TT_VALIDITIES] = {[TT_ANSWER_EMPTY] = "empty",
                                                      [TT_ANSWER_LOOPING] = "looping",
                                                      [TT_ANSWER_CUT_OFF] =
                                                          "cut off by the cap (raise max_tokens)",
                                                      [TT_ANSWER_NOT_JSON] = "not JSON",
                                                      [TT_ANSWER_OFF_SCHEMA] = "not fitting the schema",
                                                      [TT_ANSWER_NO_CALL] = "without the required tool call",
                                                      [TT_ANSWER_BAD_CALL] = "with a wrong tool or arguments",
                                                      [TT_ANSWER_UNEXPECTED] = "not the expected answer"};
    int64_t checked = 0;
    for (tt_validity kind = TT_ANSWER_VALID; kind < TT_VALIDITIES; kind++) checked += answers[kind];
    tt_buf_printf(out, "%s of %s valid", COUNT(answers[TT_ANSWER_VALID]), COUNT(checked));
    for (tt_validity kind = TT_ANSWER_EMPTY; kind < TT_VALIDITIES; kind++)
        if (answers[kind]) tt_add_part(out, "%s %s", COUNT(answers[kind]), faults[kind]);
    if (answers[TT_ANSWER_UNCHECKED])
        tt_add_part(out, "%s more not checked", COUNT(answers[TT_ANSWER_UNCHECKED]));
}

/* That generated prompts got sound answers is not worth a row. */
void tt_render_answers(const tt_summary *summary, tt_screen *screen) {
    const tt_protocol_load *load = &summary->protocol->load;
    bool is_asked = strcmp(load->prompts, "file") == 0 || load->extra ||
                    (load->workload && strstr(load->workload, "\"tool-calls\""));
    if (!tt_checked_answers(summary) || !(is_asked || tt_invalid_answers(summary))) return;
    tt_buf parts = {0};
    tt_describe_answers(summary->answers, &parts);
    tt_screen_parts(screen, tt_invalid_answers(summary) ? TT_WARN : TT_PLAIN, "answers", &parts);
}

void tt_render_answers_json(const tt_summary *summary, tt_buf *out) {
    int64_t checked = tt_checked_answers(summary), valid = summary->answers[TT_ANSWER_VALID];
    if (!checked) {
        tt_json_put_text(out, "answers", NULL);
        return;
    }
    tt_json_open(out, "answers", '{');
    tt_json_put_count(out, "checked", checked);
    tt_json_put_count(out, "valid", valid);
    tt_json_put_number(out, "valid_share", (double)valid / (double)(checked + tt_lost_count(summary)));
    tt_json_open(out, "invalid", '{');
    for (tt_validity kind = TT_ANSWER_EMPTY; kind < TT_VALIDITIES; kind++)
        if (summary->answers[kind]) tt_json_put_count(out, tt_validity_names[kind], summary->answers[kind]);
    tt_buf_puts(out, "}}");
}

void tt_json_put_agreement(tt_buf *out, tt_agreement agreement) {
    if (!agreement.pairs) {
        tt_json_put_text(out, "differing_answers", NULL);
        return;
    }
    tt_json_open(out, "differing_answers", '{');
    tt_json_put_count(out, "pairs", agreement.pairs);
    tt_json_put_count(out, "count", agreement.differing);
    tt_json_put_number(out, "share", (double)agreement.differing / (double)agreement.pairs);
    tt_json_close(out, '}');
}
