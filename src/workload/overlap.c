#include "workload/overlap.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "workload/masked_prefix.h"

enum {
    PHRASE_WORDS = 12,
    MAX_WORD_BYTES = 24,
    RECENT_PROMPTS = 1 << 13,
    LAST_PHRASE_SLOTS = 1 << 16,
    KEPT_STRETCHES = 32
};
/* So much more must be shared without the times or the ids, for them to be what ended a prefix. */
enum { TELLING_BYTES = 512 };
/* A few more words may match by chance, so a prefix is dated by the last prompt that held this much of it. */
static const double BULK = 0.95;

/* Text with no spaces is cut where its own bytes say, so that a shift by an insertion does not move the cuts.
 */
static size_t word_length(tt_span text) {
    size_t len = 1;
    for (; len < text.len && len < MAX_WORD_BYTES; len++) {
        unsigned char last = (unsigned char)text.ptr[len - 1];
        if (tt_is_space((char)last) || last == ',' || (last >= 0x80 && last % 8 == 0)) break;
    }
    return len;
}

static tt_prompt_digest *digest_of(const tt_overlap *overlap, uint32_t number) {
    tt_prompt_digest *digest = &overlap->recent[number % RECENT_PROMPTS];
    return number && digest->number == number ? digest : NULL;
}

typedef struct {
    int64_t bytes;
    uint32_t holder, holder_of_bulk;
} shared_prefix;

static shared_prefix add_prefixes(tt_hash_slot *slots, uint64_t hash, tt_span prompt, uint32_t number) {
    /* The last stretches with one holder each, in a ring. */
    struct {
        size_t from;
        uint32_t holder;
    } stretches[KEPT_STRETCHES];
    size_t count = 0;
    shared_prefix prefix = {0};
    for (size_t at = 0; at < prompt.len;) {
        tt_span word = tt_span_skip(prompt, at);
        word.len = word_length(word);
        hash = tt_hash(hash, word);
        uint32_t holder = tt_swap_holder(slots, hash, number);
        if (holder && holder != prefix.holder) {
            stretches[count % KEPT_STRETCHES].from = at;
            stretches[count++ % KEPT_STRETCHES].holder = holder;
        }
        at += word.len;
        if (holder) prefix.bytes = (int64_t)at, prefix.holder = holder;
    }
    for (size_t back = 1; back <= TT_MIN(count, KEPT_STRETCHES); back++) {
        prefix.holder_of_bulk = stretches[(count - back) % KEPT_STRETCHES].holder;
        if ((double)stretches[(count - back) % KEPT_STRETCHES].from <= BULK * (double)prefix.bytes) break;
    }
    return prefix;
}

/* Each run of PHRASE_WORDS words in turn. Start from {prompt, seed}. */
typedef struct {
    tt_span prompt;
    uint64_t seed;
    size_t from, to, words;
    uint64_t hash, word_hashes[PHRASE_WORDS];
    size_t word_starts[PHRASE_WORDS];
} phrase_walk;

static bool next_phrase(phrase_walk *walk) {
    do {
        if (walk->to == walk->prompt.len) return false;
        tt_span word = tt_span_skip(walk->prompt, walk->to);
        word.len = word_length(word);
        walk->word_hashes[walk->words % PHRASE_WORDS] = tt_hash(TT_HASH_START, word);
        walk->word_starts[walk->words++ % PHRASE_WORDS] = walk->to;
        walk->to += word.len;
    } while (walk->words < PHRASE_WORDS);
    walk->from = walk->word_starts[walk->words % PHRASE_WORDS];
    walk->hash = walk->seed;
    for (size_t i = 0; i < PHRASE_WORDS; i++)
        walk->hash = walk->hash * 31 + walk->word_hashes[(walk->words + i) % PHRASE_WORDS];
    return true;
}

typedef struct {
    int64_t bytes;
    uint32_t usual_holder;       /* of those that follow the prefix */
    tt_prompt_digest *continued; /* the latest prompt whose end follows the prefix here, with more after it */
} repeated_phrases;

static repeated_phrases find_phrases(const tt_overlap *overlap, phrase_walk walk, size_t prefix_bytes) {
    repeated_phrases found = {(int64_t)prefix_bytes};
    size_t counted_to = prefix_bytes, lead = 0, words_at_its_end = 0;
    /* Only phrases that end after the prefix matter. Any space starts a word. */
    walk.to = prefix_bytes - TT_MIN(prefix_bytes, (size_t)PHRASE_WORDS * MAX_WORD_BYTES);
    while (walk.to && !tt_is_space(walk.prompt.ptr[walk.to - 1])) walk.to--;
    while (next_phrase(&walk)) {
        if (walk.to <= prefix_bytes) continue;
        tt_prompt_digest *ended = digest_of(overlap, overlap->by_last_phrase[walk.hash % LAST_PHRASE_SLOTS]);
        if (ended && ended->last_phrase == walk.hash &&
            (!found.continued || ended->number >= found.continued->number))
            found.continued = ended, words_at_its_end = walk.words + 1;
        uint32_t holder = tt_swap_holder(overlap->seen, walk.hash, 0);
        if (!holder) continue;
        found.bytes += (int64_t)(walk.to - TT_MAX(counted_to, walk.from));
        counted_to = walk.to;
        /* Boyer and Moore's majority vote. */
        if (!lead) found.usual_holder = holder;
        lead = holder == found.usual_holder ? lead + 1 : lead - 1;
    }
    /* Two prompts that end alike share a template; neither goes on from the other. */
    if (walk.words <= words_at_its_end + 1) found.continued = NULL;
    return found;
}

static void keep_phrases(tt_overlap *overlap, phrase_walk walk, tt_prompt_digest *digest) {
    while (next_phrase(&walk)) {
        tt_swap_holder(overlap->seen, walk.hash, digest->number);
        /* The very last word changes once something is joined to it. */
        if (walk.to < walk.prompt.len) digest->last_phrase = walk.hash;
    }
    overlap->by_last_phrase[digest->last_phrase % LAST_PHRASE_SLOTS] = digest->number;
}

static tt_miss_kind change_in(const tt_overlap *overlap, const tt_request *request,
                              const tt_prompt_digest *digest, repeated_phrases phrases,
                              tt_masked_prefix masked) {
    if (masked.without_times >= request->prefix_bytes + TELLING_BYTES) return TT_MISS_TIME;
    if (masked.without_times_and_ids >= request->prefix_bytes + TELLING_BYTES) return TT_MISS_ID;
    if (phrases.continued) {
        tt_miss_kind kind = tt_head_change(phrases.continued, digest);
        return kind == TT_MISS_OTHER_CHANGE ? TT_MISS_HISTORY : kind;
    }
    const tt_prompt_digest *usual = digest_of(overlap, phrases.usual_holder);
    bool is_in_head =
        request->prefix_bytes <= TT_MAX(request->tools_bytes, 0) + TT_MAX(request->system_bytes, 0);
    return usual && is_in_head ? tt_head_change(usual, digest) : TT_MISS_OTHER_CHANGE;
}

/* New text may have far more tokens to the byte than the old, so the earlier prompt's count is the measure.
 */
static int64_t tokens_of_prefix(const tt_prompt_digest *holder, const tt_prompt_digest *digest,
                                int64_t bytes) {
    if (!holder || holder->tokens <= 0 || digest->tokens <= 0) return TT_UNKNOWN;
    double tokens_a_byte = (double)holder->tokens / (double)holder->bytes;
    if (holder->bytes - bytes > MAX_WORD_BYTES)
        tokens_a_byte = fmin(tokens_a_byte, (double)digest->tokens / (double)digest->bytes);
    return (int64_t)fmin(tokens_a_byte * (double)bytes, (double)digest->tokens);
}

/* The reuse distance: a start that was itself sent since then counts once. */
static void date_prefix(const tt_overlap *overlap, tt_request *request, const tt_prompt_digest *digest) {
    const tt_prompt_digest *last = digest_of(overlap, digest->prefix_holder);
    if (!last || last->end_us < 0 || request->sent_us < 0) return;
    request->prefix_age_us = TT_MAX(request->sent_us - last->end_us, 0);
    request->prefix_distance_bytes = 0;
    for (uint32_t number = last->number + 1; number < digest->number; number++) {
        const tt_prompt_digest *other = &overlap->recent[number % RECENT_PROMPTS];
        if (other->replica == digest->replica)
            request->prefix_distance_bytes +=
                other->bytes - (other->prefix_holder >= last->number ? other->prefix_bytes : 0);
    }
}

static tt_prompt_digest *next_digest(tt_overlap *overlap) {
    if (overlap->count == UINT32_MAX) tt_overlap_free(overlap);
    if (!overlap->seen) {
        overlap->seen = tt_alloc(TT_HASH_SLOTS, sizeof *overlap->seen);
        overlap->seen_at = tt_alloc(TT_HASH_SLOTS, sizeof *overlap->seen_at);
        overlap->masked = tt_alloc(TT_HASH_SLOTS, sizeof *overlap->masked);
        overlap->recent = tt_alloc(RECENT_PROMPTS, sizeof *overlap->recent);
        overlap->by_last_phrase = tt_alloc(LAST_PHRASE_SLOTS, sizeof *overlap->by_last_phrase);
    }
    tt_prompt_digest *digest = &overlap->recent[++overlap->count % RECENT_PROMPTS];
    *digest = (tt_prompt_digest){overlap->count};
    return digest;
}

void tt_overlap_note(tt_overlap *overlap, tt_request *request, tt_span prompt, int64_t server,
                     bool among_replicas) {
    if (request->outcome != TT_OUTCOME_OK) return;
    tt_prompt_digest *digest = next_digest(overlap);
    tt_digest_prompt(digest, request, prompt);
    uint64_t seed = tt_mix(tt_hash(TT_HASH_START, tt_span_of(request->served_model)), server);
    shared_prefix prefix = add_prefixes(overlap->seen, seed, prompt, digest->number), own = prefix;
    /* They are kept only afterwards, so that a prompt that repeats itself does not count as seen before. */
    repeated_phrases phrases = find_phrases(overlap, (phrase_walk){prompt, seed}, (size_t)prefix.bytes);
    keep_phrases(overlap, (phrase_walk){prompt, seed}, digest);
    tt_masked_prefix masked = tt_masked_prefix_add(overlap->masked, seed, prompt);
    if (among_replicas) {
        own = add_prefixes(overlap->seen_at, tt_mix(seed, request->source), prompt, digest->number);
        request->replica_prefix_bytes = own.bytes;
    }
    digest->prefix_bytes = own.bytes, digest->prefix_holder = own.holder_of_bulk;
    date_prefix(overlap, request, digest);

    tt_prompt_digest *holder = digest_of(overlap, prefix.holder);
    bool holds_it_whole =
        holder && holder->bytes - prefix.bytes <= MAX_WORD_BYTES && holder->bytes > TELLING_BYTES;
    /* An agent that reads a file twice has changed nothing, and no order would have let a cache serve that.
     */
    bool only_appends =
        holds_it_whole && !holder->was_continued && digest->bytes > holder->bytes + MAX_WORD_BYTES;
    request->prefix_bytes = prefix.bytes;
    request->prefix_tokens = tokens_of_prefix(holder, digest, prefix.bytes);
    request->repeated_bytes = only_appends ? prefix.bytes : phrases.bytes;
    if (only_appends) holder->was_continued = true;
    if (!only_appends && phrases.continued) phrases.continued->was_continued = true;
    if (tt_breaks_a_prefix(request))
        snprintf(request->prefix_break, sizeof request->prefix_break, "%s",
                 tt_miss_kind_names[change_in(overlap, request, digest, phrases, masked)]);
}

void tt_overlap_free(tt_overlap *overlap) {
    free(overlap->seen);
    free(overlap->seen_at);
    free(overlap->masked);
    free(overlap->recent);
    free(overlap->by_last_phrase);
    *overlap = (tt_overlap){0};
}
