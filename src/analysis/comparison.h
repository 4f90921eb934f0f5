/* Two sides against each other: every metric's change, and one verdict. docs/compare.md has the rules. */
#pragma once

#include "analysis/agreement.h"
#include "analysis/likeness.h"
#include "analysis/surroundings.h"
#include "analysis/verdict.h"

enum { TT_MAX_COMPARED = 16 };
#define TT_USUAL_TOLERANCE 0.05

typedef struct {
    double tolerance;       /* as a share */
    tt_differences changed; /* that are the point of the trial */
    bool allow_untrusted;
} tt_compare_rules;

typedef enum {
    TT_ROW_DECIDES, /* a median: a pass needs it bounded */
    TT_ROW_GUARDS,  /* a tail, or errors: it stands in the way only where it is seen to have risen */
    TT_ROW_INFORMS, /* neither good nor bad by itself */
} tt_row_role;

typedef struct {
    tt_change change;
    tt_row_role role;
    tt_verdict verdict;
    bool is_better; /* the whole interval is, by more than the tolerance */
    bool blocks;    /* it is undecided in a way that rules out a pass */
} tt_compared;

/* The change in the good answers' mean TTLT, in parts that add up to it. NAN without a TTFT. */
typedef struct {
    double total_ms, first_token_ms, pace_ms, length_ms;
    bool is_only_length;
} tt_split;

/* It borrows the sides, and needs no freeing. */
typedef struct {
    tt_side base, new;
    tt_compare_rules rules;
    tt_verdict verdict;

    /* Where it is incomparable: the two protocols, which may be of one side. */
    const tt_protocol *unlike[2];
    bool is_side_mixed;
    tt_differences differences; /* allowed or not. A mixed side with none holds several models */

    tt_basis basis;
    bool is_observed;
    const tt_summary *untrusted; /* the first that is, or NULL */
    const tt_summary *cut_short; /* the first run that lacks a part of its work, or NULL */
    tt_compared rows[TT_MAX_COMPARED];
    size_t row_count;
    tt_split split;
    tt_agreement agreement;
    tt_surroundings surroundings;
} tt_comparison;

/* Each side has at least one summary, which holds its requests or their briefs. */
tt_comparison tt_compare(tt_side base, tt_side new, tt_compare_rules rules);
/* The first row of that metric, which is its median; or NULL. */
const tt_compared *tt_compared_row(const tt_comparison *comparison, tt_metric metric);
/* The calls whose clients gave up waiting, over all its runs. */
int64_t tt_side_given_up(tt_side side);
