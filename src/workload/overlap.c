#include "workload/overlap.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"

/* A newer hash takes an older one's place, so that the table forgets as a cache does. */
enum { TABLE_SIZE = 1 << 19, PHRASE_WORDS = 12, MAX_WORD_BYTES = 24 };

typedef enum { LOOK, KEEP } pass;

static bool visit(uint32_t *table, uint64_t hash, pass what) {
    hash = tt_random_next(&(tt_random){hash});
    uint32_t *slot = &table[hash % TABLE_SIZE], mark = (uint32_t)(hash >> 32) | 1;
    if (what == KEEP) *slot = mark;
    return *slot == mark;
}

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

static tt_overlap_sizes walk(tt_overlap *overlap, tt_span prompt, pass what) {
    tt_overlap_sizes sizes = {0};
    uint64_t prefix_hash = TT_HASH_START, word_hashes[PHRASE_WORDS] = {0};
    size_t word_starts[PHRASE_WORDS] = {0}, counted_to = 0;
    for (size_t at = 0, words = 0; at < prompt.len;) {
        tt_span word = tt_span_skip(prompt, at);
        word.len = word_length(word);
        word_hashes[words % PHRASE_WORDS] = tt_hash(TT_HASH_START, word);
        word_starts[words++ % PHRASE_WORDS] = at;
        at += word.len;
        prefix_hash = tt_hash(prefix_hash, word);
        if (visit(overlap->seen, prefix_hash, what)) sizes.prefix_bytes = (int64_t)at;
        if (words < PHRASE_WORDS) continue;
        uint64_t phrase_hash = 0;
        for (size_t i = 0; i < PHRASE_WORDS; i++)
            phrase_hash = phrase_hash * 31 + word_hashes[(words + i) % PHRASE_WORDS];
        if (!visit(overlap->seen, phrase_hash, what)) continue;
        sizes.repeated_bytes += (int64_t)(at - TT_MAX(counted_to, word_starts[words % PHRASE_WORDS]));
        counted_to = at;
    }
    sizes.repeated_bytes = TT_MAX(sizes.repeated_bytes, sizes.prefix_bytes);
    return sizes;
}

/* Two passes, so that a prompt that repeats itself does not count as seen before. */
tt_overlap_sizes tt_overlap_add(tt_overlap *overlap, tt_span prompt) {
    if (!overlap->seen) overlap->seen = tt_alloc(TABLE_SIZE, sizeof *overlap->seen);
    tt_overlap_sizes sizes = walk(overlap, prompt, LOOK);
    walk(overlap, prompt, KEEP);
    return sizes;
}

int64_t tt_overlap_add_at(tt_overlap *overlap, tt_span prompt, int64_t replica) {
    if (!overlap->seen_at) overlap->seen_at = tt_alloc(TABLE_SIZE, sizeof *overlap->seen_at);
    uint64_t hash = tt_mix(TT_HASH_START, replica);
    int64_t prefix_bytes = 0;
    for (size_t at = 0; at < prompt.len;) {
        tt_span word = tt_span_skip(prompt, at);
        word.len = word_length(word);
        at += word.len;
        hash = tt_hash(hash, word);
        if (visit(overlap->seen_at, hash, LOOK)) prefix_bytes = (int64_t)at;
        visit(overlap->seen_at, hash, KEEP);
    }
    return prefix_bytes;
}

void tt_overlap_note(tt_overlap *overlap, tt_request *request, tt_span prompt, bool among_replicas) {
    if (request->outcome != TT_OUTCOME_OK) return;
    tt_overlap_sizes sizes = tt_overlap_add(overlap, prompt);
    request->prefix_bytes = sizes.prefix_bytes;
    request->repeated_bytes = sizes.repeated_bytes;
    if (among_replicas) request->replica_prefix_bytes = tt_overlap_add_at(overlap, prompt, request->source);
}

void tt_overlap_free(tt_overlap *overlap) {
    free(overlap->seen);
    free(overlap->seen_at);
    *overlap = (tt_overlap){0};
}
