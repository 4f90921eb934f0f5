#include "cli/price_arguments.h"

#include "measure/load_text.h"

bool tt_parse_gpu_price(const char *text, double *per_hour, tt_error *err) {
    if (!text || (tt_parse_number(tt_span_of(text), per_hour) && *per_hour > 0)) return true;
    return tt_fail(err, "give the price of one GPU for an hour as a number above 0, such as 2.50",
                   "--gpu-price cannot be '%s'", text);
}

bool tt_parse_prices(const tt_price_arguments *given, tt_protocol *priced, tt_error *err) {
    *priced = tt_protocol_blank();
    return (!given->tokens || tt_prices_parse(given->tokens, &priced->prices, err)) &&
           tt_parse_gpu_price(given->gpu, &priced->gpu_price_per_hour, err);
}
