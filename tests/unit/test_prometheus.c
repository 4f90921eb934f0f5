#include "unit.h"

#include "base/random.h"
#include "observe/metrics.h"
#include "wire/prometheus.h"

typedef struct {
    const char *name;
    tt_counter counter;
    double per_unit; /* 0 for 1 */
} row;

static tt_sample scraped(const char *page) {
    tt_scrape scrape = tt_read_metrics(tt_span_of(page));
    assert_int_equal(scrape.count, 1);
    tt_sample sample = scrape.parts->sample;
    tt_scrape_free(&scrape);
    return sample;
}

static void check_names(const char *prefix, const row *rows, size_t count) {
    tt_buf page = {0};
    for (size_t i = 0; i < count; i++)
        tt_buf_printf(&page, "# HELP %s%s 99\n%s%s{model_name=\"m\"} %zu.0\n", prefix, rows[i].name, prefix,
                      rows[i].name, i + 1);
    tt_sample sample = scraped(page.ptr);
    for (size_t i = 0; i < count; i++)
        assert_near(sample.values[rows[i].counter],
                    (double)(i + 1) * (rows[i].per_unit > 0 ? rows[i].per_unit : 1), 1e-12);
    tt_buf_free(&page);
}
#define CHECK_NAMES(prefix, ...)                                                                             \
    check_names(prefix, (const row[]){__VA_ARGS__}, sizeof((const row[]){__VA_ARGS__}) / sizeof(row))

TEST(vllm_is_read_under_its_new_and_its_old_names) {
    CHECK_NAMES("vllm:", {"num_requests_running", TT_RUNNING}, {"num_requests_waiting", TT_WAITING},
                {"kv_cache_usage_perc", TT_KV_SHARE}, {"num_preemptions_total", TT_PREEMPTIONS},
                {"prefix_cache_hits_total", TT_PREFIX_HITS},
                {"prefix_cache_queries_total", TT_PREFIX_QUERIES}, {"prompt_tokens_total", TT_PROMPT_TOKENS},
                {"spec_decode_num_draft_tokens_total", TT_DRAFT_TOKENS},
                {"spec_decode_num_accepted_tokens_total", TT_ACCEPTED_TOKENS},
                {"request_queue_time_seconds_sum", TT_QUEUE_SUM_S},
                {"time_to_first_token_seconds_count", TT_TTFT_COUNT},
                {"inter_token_latency_seconds_sum", TT_GAP_SUM_S},
                {"e2e_request_latency_seconds_sum", TT_TOTAL_SUM_S},
                {"request_prompt_tokens_sum", TT_PROMPT_SIZE_SUM},
                {"request_prefill_time_seconds_sum", TT_PREFILL_SUM_S},
                {"request_prefill_time_seconds_count", TT_PREFILL_COUNT},
                {"request_decode_time_seconds_sum", TT_DECODE_SUM_S},
                {"iteration_tokens_total_sum", TT_STEP_TOKENS_SUM},
                {"iteration_tokens_total_count", TT_STEP_TOKENS_COUNT});
    CHECK_NAMES("vllm:", {"gpu_cache_usage_perc", TT_KV_SHARE},
                {"gpu_prefix_cache_hits_total", TT_PREFIX_HITS},
                {"gpu_prefix_cache_queries_total", TT_PREFIX_QUERIES},
                {"time_per_output_token_seconds_sum", TT_GAP_SUM_S});
}

TEST(sglang_is_read_with_a_colon_or_an_underscore) {
    for (int i = 0; i < 2; i++)
        CHECK_NAMES(i ? "sglang:" : "sglang_", {"num_running_reqs", TT_RUNNING},
                    {"num_queue_reqs", TT_WAITING}, {"token_usage", TT_KV_SHARE},
                    {"num_retracted_requests_total", TT_PREEMPTIONS}, {"cached_tokens_total", TT_PREFIX_HITS},
                    {"prompt_tokens_total", TT_PREFIX_QUERIES}, {"spec_accept_rate", TT_ACCEPTED_SHARE},
                    {"queue_time_seconds_sum", TT_QUEUE_SUM_S},
                    {"time_to_first_token_seconds_sum", TT_TTFT_SUM_S},
                    {"inter_token_latency_seconds_sum", TT_GAP_SUM_S},
                    {"e2e_request_latency_seconds_sum", TT_TOTAL_SUM_S},
                    {"prompt_tokens_histogram_sum", TT_PROMPT_SIZE_SUM});
}

TEST(llama_server_tgi_and_triton_are_read_in_our_units) {
    CHECK_NAMES("llamacpp:", {"requests_processing", TT_RUNNING}, {"requests_deferred", TT_WAITING},
                {"kv_cache_usage_ratio", TT_KV_SHARE}, {"prompt_tokens_total", TT_PROMPT_TOKENS});
    CHECK_NAMES(
        "llamacpp:", {"prompt_tokens_total", TT_PREFILLED_TOKENS}, {"prompt_seconds_total", TT_PREFILL_SUM_S},
        {"tokens_predicted_seconds_total", TT_DECODE_SUM_S}, {"tokens_predicted_total", TT_DECODE_TOKENS});
    CHECK_NAMES("tgi_", {"batch_current_size", TT_RUNNING}, {"queue_size", TT_WAITING},
                {"request_queue_duration_sum", TT_QUEUE_SUM_S}, {"request_duration_sum", TT_TOTAL_SUM_S},
                {"request_input_length_sum", TT_PROMPT_SIZE_SUM});
    CHECK_NAMES("nv_inference_", {"pending_request_count", TT_WAITING},
                {"queue_duration_us", TT_QUEUE_SUM_S, 1e-6}, {"request_success", TT_QUEUE_COUNT},
                {"first_response_histogram_ms_sum", TT_TTFT_SUM_S, 1e-3},
                {"request_duration_us", TT_TOTAL_SUM_S, 1e-6});
}

TEST(an_old_and_a_new_name_together_count_once) {
    tt_sample sample =
        scraped("vllm:time_per_output_token_seconds_sum 5\nvllm:inter_token_latency_seconds_sum 7\n"
                "vllm:request_time_per_output_token_seconds_sum 11\n");
    assert_near(sample.values[TT_GAP_SUM_S], 7, 0);
}

TEST(engines_ranks_and_models_are_parts_of_their_own) {
    tt_scrape scrape =
        tt_read_metrics(TT_SPAN("vllm:cache_config_info{block_size=\"16\",engine=\"1\",other=\"x\"} 1\n"
                                "vllm:num_requests_running{engine=\"0\",model_name=\"m\"} 2\n"
                                "vllm:num_requests_running{model_name=\"m\",engine=\"1\"} 3\n"
                                "sglang:num_queue_reqs{dp_rank=\"1\",tp_rank=\"0\"} "
                                "4\nsglang:num_queue_reqs{dp_rank=\"1\",tp_rank=\"1\"} 4\n"
                                "nv_inference_pending_request_count{model=\"t\",version=\"1\"} 5\n"));
    assert_int_equal(scrape.count, 4);
    const tt_page_part *parts = scrape.parts;
    assert_near(parts[0].sample.values[TT_RUNNING], 2, 0);
    assert_null(parts[0].settings.ptr);
    assert_string_equal(parts[1].labels, "engine=1 model_name=m");
    assert_string_equal(parts[1].settings.ptr, "{\"block_size\":\"16\"}");
    assert_near(parts[1].sample.values[TT_RUNNING], 3, 0);
    assert_near(parts[2].sample.values[TT_WAITING], 4, 0);
    assert_string_equal(parts[3].model, "t");
    tt_scrape_free(&scrape);
}

TEST(a_prefill_leaves_out_cache_hits_or_is_unknown) {
    assert_near(scraped("vllm:prompt_tokens_total 100\nvllm:prompt_tokens_cached_total 64\n")
                    .values[TT_PREFILLED_TOKENS],
                36, 0);
    assert_near(scraped("vllm:prompt_tokens_by_source_total{source=\"local_cache_hit\"} 64\n"
                        "vllm:prompt_tokens_by_source_total{source=\"local_compute\"} 30\n")
                    .values[TT_PREFILLED_TOKENS],
                30, 0);
    assert_near(scraped("sglang:realtime_tokens_total{mode=\"decode\"} 9\n"
                        "sglang:realtime_tokens_total{mode=\"prefill_compute\"} 20\n")
                    .values[TT_PREFILLED_TOKENS],
                20, 0);
    assert_true(isnan(scraped("vllm:prompt_tokens_total 100\n").values[TT_PREFILLED_TOKENS]));
}

TEST(vllms_decode_leaves_out_first_tokens_and_its_wait_has_a_reason) {
    tt_sample sample =
        scraped("vllm:request_generation_tokens_sum 50\nvllm:request_generation_tokens_count 5\n"
                "vllm:num_requests_waiting_by_reason{reason=\"deferred\"} 1\n"
                "vllm:num_requests_waiting_by_reason{reason=\"capacity\"} 7\n");
    assert_near(sample.values[TT_DECODE_TOKENS], 45, 0);
    assert_near(sample.values[TT_WAITING_FOR_CAPACITY], 7, 0);
}

TEST(sglangs_ranks_and_priorities_count_once_in_any_order) {
    static const char *const lines[] = {
        "sglang:num_queue_reqs{dp_rank=\"1\",tp_rank=\"2\",priority=\"\"} 5\n",
        "sglang:num_queue_reqs{dp_rank=\"1\",tp_rank=\"2\",priority=\"9\"} 3\n",
        "sglang:num_queue_reqs{dp_rank=\"1\",tp_rank=\"3\",priority=\"\"} 6\n"};
    for (size_t first = 0; first < TT_COUNT(lines); first++) {
        tt_buf page = {0};
        for (size_t i = 0; i < TT_COUNT(lines); i++) tt_buf_puts(&page, lines[(first + i) % TT_COUNT(lines)]);
        assert_near(scraped(page.ptr).values[TT_WAITING], 5, 0);
        tt_buf_free(&page);
    }
    assert_near(
        scraped(
            "sglang:cached_tokens_total{priority=\"1\"} 2\nsglang:cached_tokens_total{priority=\"2\"} 3\n")
            .values[TT_PREFIX_HITS],
        5, 0);
}

TEST(parts_past_the_limit_are_left_out) {
    tt_buf page = {0};
    for (int i = 0; i <= TT_MAX_PAGE_PARTS; i++)
        tt_buf_printf(&page, "vllm:num_requests_running{engine=\"%d\"} 1\n", i);
    tt_scrape scrape = tt_read_metrics(tt_buf_span(&page));
    assert_int_equal(scrape.count, TT_MAX_PAGE_PARTS);
    tt_scrape_free(&scrape);
    tt_buf_free(&page);
}

TEST(sglangs_first_retraction_will_show_as_a_rise) {
    assert_near(scraped("sglang:num_running_reqs 1\n").values[TT_PREEMPTIONS], 0, 0);
    assert_true(isnan(scraped("llamacpp:requests_processing 1\n").values[TT_PREEMPTIONS]));
}

TEST(prompts_that_are_counted_at_their_end_do_not_date_a_prefill) {
    assert_true(isnan(scraped("sglang:prompt_tokens_total 8.1e+06\n").values[TT_PROMPT_TOKENS]));
}

TEST(a_page_with_no_known_number_gives_nothing) {
    static const char *const pages[] = {"",
                                        "<html>tgi_queue_size 3</html>",
                                        "tgi_queue_size NaN\ntgi_queue_size +Inf",
                                        "tgi_queue_size{a=\"b 3",
                                        "tgi_queue_size 3x",
                                        "tgi_queue_size-3",
                                        "tgi_queue_size_max 3",
                                        "tgi_queue 3",
                                        "tgi_queue_size"};
    for (size_t i = 0; i < TT_COUNT(pages); i++) {
        if (tt_read_metrics(tt_span_of(pages[i])).count) fail_msg("'%s' was read", pages[i]);
    }
}

TEST(any_labels_and_values_come_back_as_they_were_written) {
    static const char *const pieces[] = {"a", " ",    ",",    "}",   "{", "=",
                                         "#", "\\\"", "\\\\", "\\n", "é", "wanted="};
    static const char *const endings[] = {"", "\r\n", " 1712345678000\n", "\n\n# TYPE x counter\n"};
    tt_random random = {11};
    for (int round = 0; round < 3000; round++) {
        tt_buf labels[2] = {0}, page = {0};
        for (size_t left = tt_random_below(&random, 12); left; left--)
            tt_buf_puts(&labels[left % 2], pieces[tt_random_below(&random, TT_COUNT(pieces))]);
        double value = (tt_random_unit(&random) - 0.5) * pow(10, (double)tt_random_below(&random, 40) - 20);
        tt_buf_printf(&page, "a:b_1{other=\"%s\",wanted=\"%s\"%s} %.17g%s", tt_buf_text(&labels[0]),
                      tt_buf_text(&labels[1]), round % 2 ? "," : "", value,
                      endings[tt_random_below(&random, TT_COUNT(endings))]);
        tt_span rest = tt_buf_span(&page);
        tt_metric_line metric;
        assert_true(tt_prometheus_next(&rest, &metric));
        assert_true(tt_span_is(metric.name, "a:b_1"));
        assert_true(tt_span_is(tt_metric_label(&metric, "wanted"), tt_buf_text(&labels[1])));
        assert_near(metric.value, value, 0);
        assert_false(tt_prometheus_next(&rest, &metric));
        tt_buf_free(&labels[0]);
        tt_buf_free(&labels[1]);
        tt_buf_free(&page);
    }
}

RUN_TESTS(T(vllm_is_read_under_its_new_and_its_old_names), T(sglang_is_read_with_a_colon_or_an_underscore),
          T(llama_server_tgi_and_triton_are_read_in_our_units), T(an_old_and_a_new_name_together_count_once),
          T(engines_ranks_and_models_are_parts_of_their_own),
          T(a_prefill_leaves_out_cache_hits_or_is_unknown),
          T(vllms_decode_leaves_out_first_tokens_and_its_wait_has_a_reason),
          T(sglangs_ranks_and_priorities_count_once_in_any_order), T(parts_past_the_limit_are_left_out),
          T(sglangs_first_retraction_will_show_as_a_rise),
          T(prompts_that_are_counted_at_their_end_do_not_date_a_prefill),
          T(a_page_with_no_known_number_gives_nothing),
          T(any_labels_and_values_come_back_as_they_were_written))
