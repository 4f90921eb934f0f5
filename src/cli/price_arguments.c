#include "cli/price_arguments.h"

#include "measure/load_text.h"

bool tt_parse_gpu_price(const char *text, double *per_hour, tt_error *err) {
    if (!text || (tt_parse_number(tt_span_of(text), per_hour) && *per_hour > 0)) return true;
    return tt_fail(err, "give the price of one GPU for an hour as a number above 0, such as 2.50",
                   "--gpu-price cannot be '%s'", text);
}

bool tt_apply_prices(const tt_price_arguments *given, tt_run *run, tt_error *err) {
    tt_prices prices = {0};
    double per_hour = 0;
    if ((given->tokens && !tt_prices_parse(given->tokens, &prices, err)) ||
        !tt_parse_gpu_price(given->gpu, &per_hour, err))
        return false;
    for (size_t i = 0; i < run->protocol_count; i++) {
        if (given->tokens) run->protocols[i].prices = prices;
        if (given->gpu) run->protocols[i].gpu_price_per_hour = per_hour;
    }
    return true;
}
