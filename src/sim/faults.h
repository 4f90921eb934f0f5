/* What --fault can ask for, and its grammar: NAME[=VALUE][,key=value]... */
#pragma once

#include "base/error.h"
#include "base/units.h"

/* Together these keep every due time far inside an int64_t. */
enum { TT_SIM_MAX_FAULTS = 32, TT_SIM_MAX_TOKENS = 1000000 };
#define TT_SIM_MAX_WAIT_US (3600 * TT_US_PER_S)

typedef enum {
    TT_FAULT_STALL,
    TT_FAULT_ERROR,
    TT_FAULT_CUT,
    TT_FAULT_STATUS,
    TT_FAULT_EARLY_ROLE,
    TT_FAULT_TOKENS_PER_CHUNK,
    TT_FAULT_BUFFER,
    TT_FAULT_THINK,
} tt_fault_kind;

typedef struct {
    tt_fault_kind kind;
    int64_t every_requests;
    int64_t wait_us;     /* of a stall, a buffer or a Retry-After */
    int64_t tokens;      /* in a chunk, or of reasoning */
    int64_t at_token;    /* from 1; TT_UNKNOWN for the middle of the answer */
    int64_t each_tokens; /* between the repeats of a stall; TT_UNKNOWN for none */
    int64_t status;
} tt_fault;

bool tt_fault_parse(tt_span spec, tt_fault *out, tt_error *err);

/* Requests count from 1. */
static inline bool tt_fault_hits(const tt_fault *fault, int64_t request) {
    return request % fault->every_requests == 0;
}
