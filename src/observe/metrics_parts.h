/* Whose figure a line of metrics is, by its labels. */
#pragma once

#include "observe/metrics_names.h"
#include "wire/prometheus.h"

/* What a page says of one batch, worker, machine, container or GPU. */
typedef struct {
    tt_part_kind kind;
    uint64_t key;     /* the same on every reading of the page */
    char labels[200]; /* its name, as in "engine=0 model_name=m"; empty for a whole server or machine */
    char model[160];
    char addresses[200], machines[200]; /* as a source's, from the labels alone */
    tt_buf settings;                    /* a JSON object, or empty */
    int64_t unix_ms;                    /* when the exporter took its figures, where it says; else 0 */
    tt_sample sample;
} tt_page_part;

/* False where the line speaks of nothing that we keep, such as a pause container or a parent cgroup. */
bool tt_part_key(tt_part_kind kind, const tt_metric_line *metric, uint64_t *key);
/* Fills the names of a part whose kind is set. */
void tt_part_describe(tt_page_part *part, const tt_metric_line *metric);

/* These are for words with spaces between. A word that is there already, or does not fit, is left out. */
bool tt_has_word(const char *words, tt_span word);
void tt_add_words(char *words, size_t size, tt_span more);
/* Adds "HOST:PORT" to a list of addresses, and its host to a list of machines. Each holds `size` bytes. */
void tt_add_place(char *addresses, char *machines, size_t size, tt_span place);
/* The "HOST:PORT" of a URL or of a bare address, with no scheme, password or path. */
tt_span tt_place_in(tt_span url);
