#include "replies.h"

#include <stdlib.h>

#include "answers/looping.h"
#include "answers/schema.h"
#include "answers/validity.h"
#include "base/random.h"

/* The tests write JSON with apostrophes. */
static const char *json(const char *text) {
    static char copies[4][2048];
    static size_t next;
    char *copy = copies[next++ % TT_COUNT(copies)];
    tt_span_copy(copy, sizeof *copies, tt_span_of(text));
    for (char *c = copy; (c = strchr(c, '\''));) *c = '"';
    return copy;
}

static bool fits(const char *value_text, const char *schema_text) {
    json_t *value = json_loads(json(value_text), JSON_DECODE_ANY, NULL),
           *schema = json_loads(json(schema_text), JSON_DECODE_ANY, NULL);
    assert_true(value && schema);
    bool ok = tt_fits_schema(value, schema);
    json_decref(value);
    json_decref(schema);
    return ok;
}

TEST(each_keyword_lets_one_value_pass_and_stops_another) {
    static const char *const cases[][3] = {
        {"{'type':'integer'}", "2.0", "2.5"},
        {"{'type':['string','null']}", "null", "0"},
        {"{'type':'STRING','nullable':true}", "null", "1"},
        {"{'enum':[1,[2]]}", "[2.0]", "true"},
        {"{'const':{'a':1}}", "{'a':1.0}", "{'a':1,'b':2}"},
        {"{'minimum':1,'exclusiveMaximum':3}", "1", "3"},
        {"{'maxLength':2}", "'éé'", "'abc'"},
        {"{'required':['a']}", "{'a':null}", "{'b':1}"},
        {"{'properties':{'a':{}},'additionalProperties':false}", "{'a':1}", "{'b':1}"},
        {"{'prefixItems':[{'type':'string'}],'items':{'type':'number'}}", "['a',1]", "['a','b']"},
        {"{'minItems':1}", "[0]", "[]"},
        {"{'anyOf':[{'type':'string'},{'minimum':3}]}", "4", "2"},
        {"{'allOf':[{'minimum':1},{'maximum':3}]}", "2", "4"},
        {"{'$ref':'#/$defs/a~1b','$defs':{'a/b':{'type':'array','items':{'$ref':'#'}}}}", "[[[]]]", "[[1]]"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++)
        if (!fits(cases[i][1], cases[i][0]) || fits(cases[i][2], cases[i][0])) fail_msg("%s", cases[i][0]);
}

TEST(what_is_not_checked_never_fails_a_value) {
    assert_true(fits("'b'", "{'oneOf':[{'pattern':'a'},{'pattern':'b'}]}"));
    assert_true(fits("{'x1':1}", "{'patternProperties':{'^x':{}},'additionalProperties':false}"));
    assert_true(fits("1", "{'$ref':'other.json'}"));
    assert_true(fits("1", "{'allOf':[{'$ref':'#'},{'$ref':'#'}]}"));
}

static bool loops_by_definition(tt_span text) {
    size_t least = TT_MIN(TT_MAX(text.len / 3, 48U), 512U);
    for (size_t period = 1; period <= text.len / 4; period++) {
        size_t length = period;
        while (length < text.len &&
               text.ptr[text.len - 1 - length] == text.ptr[text.len - 1 - length + period])
            length++;
        if (length >= least && length >= 4 * period) return true;
    }
    return false;
}

TEST(a_loop_is_found_exactly_where_its_definition_holds) {
    tt_random random = {1};
    int found = 0;
    for (int i = 0; i < 2000; i++) {
        tt_buf text = {0};
        for (size_t left = 1 + tt_random_below(&random, 200); left--;)
            tt_buf_putc(&text, (char)('a' + tt_random_below(&random, 3)));
        size_t period = 1 + tt_random_below(&random, TT_MIN(text.len, 40U));
        for (size_t left = tt_random_below(&random, 150); left--;)
            tt_buf_putc(&text, tt_buf_text(&text)[text.len - period]);
        bool loops = tt_is_looping(tt_buf_span(&text));
        assert_int_equal(loops, loops_by_definition(tt_buf_span(&text)));
        found += loops;
        tt_buf_free(&text);
    }
    assert_in_range(found, 200, 1800);
}

static int64_t last_hash;

static const char *verdict(const char *terms, const char *text, const char *calls, const char *finish) {
    tt_request one = tt_request_blank();
    tt_span_copy(one.finish, sizeof one.finish, tt_span_of(finish));
    one.unchecked = tt_answer_new(tt_span_of(json(text)), tt_span_of(json(calls)), tt_span_of(json(terms)));
    tt_check_answer(&one);
    assert_null(one.unchecked);
    last_hash = one.answer_hash;
    return tt_validity_names[one.validity];
}

#define FORMAT "{'response_format':{'type':'json_schema','json_schema':{'schema':{'required':['a']}}}}"
#define TOOLS "'tools':[{'function':{'name':'f','parameters':{'required':['x']}}},{'function':{'name':'g'}}]"
#define CALL(id, name, arguments)                                                                            \
    ("[{'id':'" id "','function':{'name':'" name "','arguments':'" arguments "'}}]")

TEST(an_answer_gets_the_verdict_of_its_fault) {
    static const char *const cases[][5] = {
        {"", "Hello.", "", "length", "valid"},
        {"", " \n", "", "stop", "empty"},
        {"", "<think>Hm.</think>\n", "", "stop", "empty"},
        {"", "So: and then and then and then and then and then and then and", "", "length", "looping"},
        {FORMAT, "Hm.</think> {'a':1}", "", "stop", "valid"},
        {FORMAT, "{'b':1}", "", "stop", "off-schema"},
        {FORMAT, "```json\n{'a':1}\n```", "", "stop", "not-json"},
        {FORMAT, "{'a':", "", "length", "cut-off"},
        {FORMAT, "{'a':[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0", "", "length", "looping"},
        {"{'response_format':{'type':'json_object'}}", "12", "", "stop", "not-json"},
        {("{" TOOLS "}"), "No need.", "", "stop", "valid"},
        {("{" TOOLS ",'tool_choice':'required'}"), "No need.", "", "stop", "no-call"},
        {("{" TOOLS "}"), "", CALL("1", "f", "{\\'x\\':1}"), "tool_calls", "valid"},
        {("{" TOOLS "}"), "", CALL("1", "f", "{}"), "tool_calls", "bad-call"},
        {("{" TOOLS "}"), "", CALL("1", "h", "{}"), "tool_calls", "bad-call"},
        {("{" TOOLS "}"), "", CALL("1", "g", "{"), "tool_calls", "bad-call"},
        {("{" TOOLS ",'tool_choice':{'function':{'name':'f'}}}"), "", CALL("1", "g", "{}"), "stop",
         "bad-call"},
        {"{'expected':{'tool':'f','arguments':{'x':1}}}", "", CALL("1", "f", "{\\'x\\':1,\\'y\\':2}"), "stop",
         "valid"},
        {"{'expected':{'tool':'f','arguments':{'x':1}}}", "", CALL("1", "f", "{\\'x\\':2}"), "stop",
         "unexpected"},
        {"{'expected':{'a':1}}", "{'b':2,'a':1}", "", "stop", "valid"},
        {"{'expected':{'json':[1,2]}}", "[2,1]", "", "stop", "unexpected"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        const char *got = verdict(cases[i][0], cases[i][1], cases[i][2], cases[i][3]);
        if (strcmp(got, cases[i][4]) != 0) fail_msg("case %zu is %s", i, got);
    }
}

TEST(an_expected_answer_is_found_as_whole_words_or_a_whole_number) {
    static const char *const cases[][3] = {
        {"'new  york'", "It is New\nYork.", "New Yorkshire"},
        {"42", "So 42.", "420, 3.42, 42.5 or -42"},
        {"42", "$42.00", "142"},
        {"42", "42km", "4 2"},
        {"'1000'", "1,000 of them", "21,000"},
        {"'A'", "(A) is right", "a guess: B"},
        {"['yes','ja']", "Ja!", "no, jam"},
        {"{'equals':'Paris'}", " paris\n", "Paris, France"},
        {"'東京'", "首都は東京です", "京都"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        char terms[64];
        snprintf(terms, sizeof terms, "{'expected':%s}", cases[i][0]);
        assert_string_equal(verdict(terms, cases[i][1], "", "stop"), "valid");
        assert_string_equal(verdict(terms, cases[i][2], "", "stop"), "unexpected");
    }
}

TEST(calls_that_differ_only_in_their_ids_and_spacing_are_one_answer) {
    verdict("", "", CALL("1", "f", "{\\'x\\':1}"), "stop");
    int64_t first = last_hash;
    verdict("", "", CALL("2", "f", "{ \\'x\\': 1 }"), "stop");
    assert_int_equal(last_hash, first);
    verdict("", "", CALL("1", "f", "{\\'x\\':2}"), "stop");
    assert_int_not_equal(last_hash, first);
}

TEST(two_calls_are_put_together_from_each_apis_pieces) {
    static const struct {
        const tt_api *api;
        const char *stream;
    } cases[] = {
        {&tt_api_openai,
         DELTA("'tool_calls':[{'index':0,'id':'a','function':{'name':'f','arguments':'{\\'x'}}]")
             DELTA("'tool_calls':[{'index':1,'id':'b','function':{'name':'g'}}]")
                 DELTA("'tool_calls':[{'index':0,'function':{'name':'f','arguments':'\\':1}'}}]")},
        {&tt_api_openai,
         DELTA("'tool_calls':[{'index':0,'id':'a','function':{'name':'f','arguments':{'x':1}}}]")
             DELTA("'tool_calls':[{'index':0,'id':'b','function':{'name':'g','arguments':'{}'}}]")},
        {&tt_api_anthropic,
         SSE("{'type':'content_block_start','content_block':{'id':'a','name':'f','input':{}}}")
             SSE("{'type':'content_block_delta','delta':{'partial_json':'{\\'x\\':1}'}}")
                 SSE("{'type':'content_block_start','content_block':{'id':'b','name':'g','input':{}}}")},
        {&tt_api_responses,
         SSE("{'type':'response.output_item.added','output_index':1,'item':{'type':'function_call','call_id':"
             "'a','name':'f'}}") SSE("{'type':'response.output_item.added','output_index':2,'item':{'type':'"
                                     "function_call','call_id':'b','name':'g'}}")
             SSE("{'type':'response.function_call_arguments.delta','output_index':1,'delta':'{\\'x\\':1}'}")},
        {&tt_api_gemini, SSE("{'candidates':[{'content':{'parts':[{'functionCall':{'id':'a','name':'f','args'"
                             ":{'x':1}}},{'functionCall':{'id':'b','name':'g'}}]}}]}")},
        {&tt_api_ollama, "{'message':{'tool_calls':[{'id':'a','function':{'name':'f','arguments':{'x':1}}},{'"
                         "id':'b','function':{'name':'g','arguments':{}}}]}}\n"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        begin(cases[i].api);
        reply.now.gathers = true;
        assert_true(feed(10, json(cases[i].stream)));
        tt_buf calls = {0};
        tt_calls_write(&reply.calls, &calls);
        assert_string_equal(tt_buf_text(&calls),
                            json("[{'id':'a','function':{'name':'f','arguments':'{\\'x\\':1}'}},{'id':'b','"
                                 "function':{'name':'g','arguments':'{}'}}]"));
        tt_buf_free(&calls);
    }
}

RUN_TESTS(T(each_keyword_lets_one_value_pass_and_stops_another), T(what_is_not_checked_never_fails_a_value),
          T(a_loop_is_found_exactly_where_its_definition_holds), T(an_answer_gets_the_verdict_of_its_fault),
          T(an_expected_answer_is_found_as_whole_words_or_a_whole_number),
          T(calls_that_differ_only_in_their_ids_and_spacing_are_one_answer),
          T(two_calls_are_put_together_from_each_apis_pieces))
