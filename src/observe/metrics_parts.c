#include "observe/metrics_parts.h"

#include "base/json_write.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "net/url.h"

enum { MAX_KEY_LABELS = 4 };
static const char *const key_labels[][MAX_KEY_LABELS + 1] = {
    [TT_PART_SERVER] = {"engine", "dp_rank", "model_name", "model"},
    [TT_PART_WORKER] = {"worker"},
    [TT_PART_CONTAINER] = {"id", "name", "pod", "container"},
    [TT_PART_GPU] = {"UUID", "gpu", "gpu_id", "serial_number"},
};

bool tt_has_word(const char *words, tt_span word) {
    for (tt_span rest = tt_span_of(words); rest.len && word.len;) {
        tt_span one = tt_span_cut(&rest, ' ');
        if (one.len == word.len && memcmp(one.ptr, word.ptr, word.len) == 0) return true;
    }
    return false;
}

void tt_add_words(char *words, size_t size, tt_span more) {
    while (more.len) {
        char word[256];
        tt_text_clean(word, sizeof word, tt_span_cut(&more, ' '));
        size_t len = strlen(words), word_len = strlen(word);
        if (!word_len || len + word_len + 2 > size || tt_has_word(words, tt_span_of(word))) continue;
        if (len) words[len++] = ' ';
        memcpy(words + len, word, word_len + 1);
    }
}

void tt_add_place(char *addresses, char *machines, size_t size, tt_span place) {
    size_t host_len = place.len;
    while (host_len && tt_is_digit(place.ptr[host_len - 1])) host_len--;
    host_len = host_len && place.ptr[host_len - 1] == ':' ? host_len - 1 : place.len;
    tt_span host = tt_span_head(place, host_len);
    tt_add_words(addresses, size, place);
    tt_add_words(machines, size, tt_without_brackets(host));
    if (!tt_span_is(host, "localhost")) return;
    tt_buf loopback = {0};
    tt_buf_printf(&loopback, "127.0.0.1%.*s", TT_SPAN_ARGS(tt_span_skip(place, host_len)));
    tt_add_words(addresses, size, tt_buf_span(&loopback));
    tt_add_words(machines, size, TT_SPAN("127.0.0.1"));
    tt_buf_free(&loopback);
}

tt_span tt_place_in(tt_span url) {
    tt_span rest = url;
    tt_span_cut(&rest, ':');
    rest = tt_span_starts(rest, "//") ? tt_span_skip(rest, 2) : url;
    tt_span place = tt_span_cut(&rest, '/');
    place = tt_span_cut(&place, '?');
    /* A password ends in an '@'. SGLang's router also puts one before a data-parallel rank. */
    tt_span last = tt_span_cut(&place, '@');
    for (int64_t rank = 0; place.len && !tt_parse_digits(place, &rank);) last = tt_span_cut(&place, '@');
    return last;
}

static tt_span either(const tt_metric_line *metric, const char *first, const char *second) {
    tt_span value = tt_metric_label(metric, first);
    return value.len ? value : tt_metric_label(metric, second);
}

/* Prometheus puts "exported_" before a label where the exporter's own pod has taken the name. */
static tt_span pod_of(const tt_metric_line *metric) {
    tt_span pod = either(metric, "container_label_io_kubernetes_pod_name", "exported_pod");
    return pod.len ? pod : tt_metric_label(metric, "pod");
}

static tt_span container_of(const tt_metric_line *metric) {
    return either(metric, "container_label_io_kubernetes_container_name", "container");
}

static bool is_a_workload(const tt_metric_line *metric) {
    tt_span image = tt_metric_label(metric, "image"), container = container_of(metric);
    bool is_pause = tt_span_is(container, "POD") || tt_span_has_nocase(image, "/pause:") ||
                    (pod_of(metric).len && !container.len);
    return (image.len || tt_metric_label(metric, "name").len) && !is_pause &&
           !tt_span_is(either(metric, "container_label_io_kubernetes_pod_namespace", "namespace"),
                       "kube-system");
}

bool tt_part_key(tt_part_kind kind, const tt_metric_line *metric, uint64_t *key) {
    *key = tt_mix(TT_HASH_START, kind);
    size_t label_bytes = 0;
    for (const char *const *label = key_labels[kind]; *label; label++) {
        tt_span value = tt_metric_label(metric, *label);
        *key = tt_mix(tt_hash(*key, value), (int64_t)value.len);
        label_bytes += value.len;
    }
    if (kind == TT_PART_CONTAINER) return is_a_workload(metric);
    return label_bytes || kind == TT_PART_SERVER || kind == TT_PART_MACHINE;
}

static void add_pair(tt_buf *name, const char *label, tt_span value) {
    if (value.len) tt_buf_printf(name, "%s%s=%.*s", name->len ? " " : "", label, TT_SPAN_ARGS(value));
}

static void describe_worker(tt_page_part *part, const tt_metric_line *metric, tt_buf *name) {
    tt_span url = tt_metric_label(metric, "worker"), place = tt_place_in(url);
    add_pair(name, "worker", place);
    tt_span after = place.len ? tt_span_skip(url, (size_t)(place.ptr - url.ptr) + place.len) : place;
    if (tt_span_starts(after, "@")) add_pair(name, "dp_rank", tt_span_skip(after, 1));
    tt_add_place(part->addresses, part->machines, sizeof part->addresses, place);
}

static void describe_container(tt_page_part *part, const tt_metric_line *metric, tt_buf *name) {
    tt_span pod = pod_of(metric), container = container_of(metric), own = tt_metric_label(metric, "name");
    add_pair(name, "pod", pod);
    add_pair(name, "container", container.len ? container : own);
    /* Outside Kubernetes a container's name is what others reach it by. */
    tt_add_words(part->addresses, sizeof part->addresses, pod.len ? pod : own);
}

static void describe_gpu(tt_page_part *part, const tt_metric_line *metric, tt_buf *name) {
    tt_span host = either(metric, "Hostname", "hostname");
    tt_buf_add(name, either(metric, "UUID", "gpu_uuid"));
    if (!name->len) {
        add_pair(name, "hostname", host);
        add_pair(name, "gpu", either(metric, "gpu", "gpu_id"));
        add_pair(name, "serial_number", tt_metric_label(metric, "serial_number"));
    }
    tt_add_words(part->addresses, sizeof part->addresses, pod_of(metric));
    tt_add_words(part->machines, sizeof part->machines, host);
    char model[96];
    tt_text_clean(model, sizeof model, either(metric, "modelName", "card_model"));
    if (!*model) return;
    tt_json_open(&part->settings, NULL, '{');
    tt_json_put_text(&part->settings, "name", model);
    tt_json_close(&part->settings, '}');
}

void tt_part_describe(tt_page_part *part, const tt_metric_line *metric) {
    tt_buf name = {0};
    switch (part->kind) {
    case TT_PART_SERVER:
        for (const char *const *label = key_labels[TT_PART_SERVER]; *label; label++)
            add_pair(&name, *label, tt_metric_label(metric, *label));
        tt_text_clean(part->model, sizeof part->model, either(metric, "model_name", "model"));
        tt_add_words(part->addresses, sizeof part->addresses, either(metric, "pod", "kubernetes_pod_name"));
        break;
    case TT_PART_WORKER: describe_worker(part, metric, &name); break;
    case TT_PART_CONTAINER: describe_container(part, metric, &name); break;
    case TT_PART_GPU: describe_gpu(part, metric, &name); break;
    case TT_PART_MACHINE: break;
    }
    /* A router's node is not its worker's. */
    if (part->kind != TT_PART_WORKER)
        tt_add_words(part->machines, sizeof part->machines, either(metric, "node", "kubernetes_node"));
    tt_text_clean(part->labels, sizeof part->labels, tt_buf_span(&name));
    tt_buf_free(&name);
}
