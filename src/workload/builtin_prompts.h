/* The default protocol's prompts. Changing one changes the hash, and old runs no longer compare. */
#pragma once

enum { TT_BUILTIN_PROMPT_COUNT = 20 };

extern const char *const tt_builtin_prompts[TT_BUILTIN_PROMPT_COUNT];
/* Of the same kind and length, and never measured. */
extern const char tt_warmup_prompt[];
