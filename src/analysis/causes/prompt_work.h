/* What a server computed of each prompt, and how much of that it had been sent before. */
#pragma once

#include "analysis/causes/cause.h"

/* What a question and its chat template take; no lever shortens that. */
#define TT_SHORT_PROMPT_TOKENS 256.0
/* A cache keeps whole blocks, and a template adds words: a few tokens are always computed again. */
#define TT_LEAST_MISSED_TOKENS 64.0

/* In tokens. */
typedef struct {
    double computed, missed;
    double shared_start; /* that an earlier prompt starts with too */
} tt_prompt_work;

/* What holds for all of a case's prompts. */
typedef struct {
    bool are_salted; /* by us, which breaks the prefix on purpose */
    bool cache_is_off;
    double fixed_ms; /* of a wait, that is not the prompt's doing; or NAN */
} tt_prompt_setting;

tt_prompt_setting tt_prompt_setting_of(const tt_case *run_case);
tt_prompt_work tt_prompt_work_of(const tt_prompt_setting *setting, const tt_request *request);
double tt_share_of_prompt(const tt_request *request, int64_t bytes);
