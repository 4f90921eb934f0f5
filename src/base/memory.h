/* Allocation that cannot fail: with no memory left there is nothing true to measure. */
#pragma once

#include <stddef.h>

#define TT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Zeroed, and never NULL. Release with free(). */
void *tt_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
/* Returns `items` with room for `needed`, doubling `*capacity` as it must. New room is not zeroed. */
void *tt_grow(void *items, size_t *capacity, size_t needed, size_t size) __attribute__((returns_nonnull));
