#include "wire/route.h"

static const char MODEL[] = "{model}";

static bool is_version(tt_span part) {
    return part.len > 2 && tt_span_starts(part, "/v") && tt_is_digit(part.ptr[2]);
}

tt_span tt_route_version(const tt_api *api) {
    tt_span first = {api->path, 1 + strcspn(api->path + 1, "/")};
    return is_version(first) && !api->pins_version ? first : TT_SPAN("");
}

tt_span tt_last_version(tt_span path) {
    size_t at = path.len;
    while (at && path.ptr[--at] != '/') {
    }
    return is_version(tt_span_skip(path, at)) ? tt_span_skip(path, at) : TT_SPAN("");
}

bool tt_route_names_model(const tt_api *api) {
    return strstr(api->path, MODEL) != NULL;
}

static const char *route_of(const tt_api *api, bool awaited) {
    return (awaited && api->awaited_path ? api->awaited_path : api->path) + tt_route_version(api).len;
}

static bool match(const char *route, tt_span path, tt_route_match *found) {
    const char *slot = strstr(route, MODEL), *tail = slot ? slot + strlen(MODEL) : route;
    if (!tt_span_ends(path, tail)) return false;
    found->base = tt_span_head(path, path.len - strlen(tail));
    if (!slot) return true;
    size_t lead = (size_t)(slot - route);
    for (size_t at = found->base.len; at-- > lead;) {
        if (memcmp(path.ptr + at - lead, route, lead) != 0) continue;
        found->model = tt_span_skip(found->base, at);
        found->base.len = at - lead;
        return true;
    }
    return false;
}

static tt_route_match match_among(const tt_api *const *api, tt_span path) {
    for (; *api; api++) {
        tt_route_match found = {.api = *api};
        /* A bare "/generate" is also Ollama's and SGLang's, so it names no API. */
        found.awaited =
            tt_route_names_model(*api) && (*api)->awaited_path && match(route_of(*api, true), path, &found);
        if (found.awaited || match(route_of(*api, false), path, &found)) return found;
    }
    return (tt_route_match){.base = path};
}

tt_route_match tt_match_route(tt_span path) {
    tt_route_match found = match_among(tt_apis, path);
    if (!found.api) found = match_among(tt_side_apis, path);
    return found.api ? found : match_among(tt_pooling_apis, path);
}

void tt_add_route(tt_buf *out, const tt_api *api, bool awaited, tt_span model) {
    const char *route = route_of(api, awaited), *slot = strstr(route, MODEL);
    if (slot) {
        tt_buf_add(out, (tt_span){route, (size_t)(slot - route)});
        tt_buf_add(out, model);
    }
    tt_buf_puts(out, slot ? slot + strlen(MODEL) : route);
}
