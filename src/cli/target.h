/* From what the user typed to a server that we know how to ask: its route, key, API and model. */
#pragma once

#include "cli/driver_target.h"
#include "cli/options.h"
#include "engine/stream.h"
#include "net/signer.h"
#include "observe/server.h"

typedef struct {
    const char *api, *model, *key_env, *proxy, *ca_file, *http;
    const char *base_url, *region, *project;
    tt_words headers, extras;
    bool insecure, by_libcurl, awaited;
    size_t target_count; /* that share these settings; 0 counts as 1 */
    int64_t timeout_us, wait_us;
    int64_t streams; /* the most that will be open at once; 0 where there is no cap */
    tt_driver_settings driver;
} tt_target_settings;

#define TT_TARGET_DEFAULTS                                                                                   \
    { .timeout_us = 120 * TT_US_PER_S }

/* The rows for a command whose settings hold a tt_target_settings named `target`. */
// clang-format off
#define TT_TARGET_OPTIONS(owner) \
    {"api", 0, TT_OPT_TEXT, offsetof(owner, target.api), "NAME", "the API to speak (default: ask the server)", .heading = "Reaching the server"}, \
    {"model", 'm', TT_OPT_TEXT, offsetof(owner, target.model), "NAME", "the model (default: the one that it serves)"}, \
    {"base-url", 0, TT_OPT_TEXT, offsetof(owner, target.base_url), "URL", "reach a named target at this address"}, \
    {"region", 0, TT_OPT_TEXT, offsetof(owner, target.region), "NAME", "the region of bedrock or vertex"}, \
    {"project", 0, TT_OPT_TEXT, offsetof(owner, target.project), "ID", "the Google Cloud project of vertex"}, \
    {"no-stream", 0, TT_OPT_FLAG, offsetof(owner, target.awaited), NULL, "await whole answers, and measure only TTLT"}, \
    {"timeout", 0, TT_OPT_DURATION, offsetof(owner, target.timeout_us), "D", "the longest wait for the next output (120s)", 1}, \
    {"wait", 0, TT_OPT_DURATION, offsetof(owner, target.wait_us), "D", "first wait up to this long for the server to be ready"}, \
    {"header", 'H', TT_OPT_WORDS, offsetof(owner, target.headers), "'NAME: V'", "add a header; repeatable"}, \
    {"extra", 0, TT_OPT_WORDS, offsetof(owner, target.extras), "JSON|K=V", "add fields to the body (null drops one); repeatable"}, \
    {"key-env", 0, TT_OPT_TEXT, offsetof(owner, target.key_env), "VARIABLE", "the environment variable that holds the key"}, \
    {"cacert", 0, TT_OPT_TEXT, offsetof(owner, target.ca_file), "FILE", "trust this private certificate authority"}, \
    {"insecure", 'k', TT_OPT_FLAG, offsetof(owner, target.insecure), NULL, "accept any certificate"}, \
    {"proxy", 0, TT_OPT_TEXT, offsetof(owner, target.proxy), "URL", "go through this proxy ('' for none)"}, \
    {"http", 0, TT_OPT_TEXT, offsetof(owner, target.http), "1.1|2", "the HTTP version (default: 2 where TLS offers it)"}, \
    {"libcurl", 0, TT_OPT_FLAG, offsetof(owner, target.by_libcurl), NULL, "send plain HTTP/1.1 through libcurl too, as TLS is"}
// clang-format on

/* It must not move once it is parsed. */
typedef struct tt_target {
    const tt_target_settings *settings;
    tt_route route;
    const tt_api *api;
    const char *model;
    tt_server server;
    tt_endpoint endpoint;
    tt_fetcher fetcher;
    tt_inquiry inquiry;
    bool is_paid; /* a hosted service: each token costs money */
    int64_t pid;  /* of the process that runs the model, where we started it; else 0 */

    const struct tt_named_target *named;
    const struct tt_service *service; /* by its name or by its host; or NULL */
    bool service_was_named;
    const char *moved_by;     /* the variable that gave the service another URL, or NULL */
    const char *key_variable; /* that the user named, or NULL */
    tt_signer signer;
    char *operand; /* a copy, cut into its parts */
    char model_in_url[sizeof((tt_url *)0)->path];
    char root[sizeof((tt_url *)0)->path];
    tt_buf headers, path;
} tt_target;

/* Whether it is a URL or a target's name, and so no file. */
bool tt_names_a_target(const char *operand);
/* Checks the input, and contacts nothing. The operand may go on with #MODEL, #api=NAME and #key-env=VARIABLE,
 * which stand in for those options. Free the target whatever the result. */
bool tt_target_parse(tt_target *target, const char *operand, const tt_target_settings *settings,
                     tt_error *err);
/* Waits for the server if told to, and asks it what it is. One that does not answer is no error here:
 * the run's own requests will fail, and say why. */
bool tt_target_identify(tt_target *target, tt_error *err);
/* Fills the part of a protocol that says where its requests go. */
void tt_target_describe(const tt_target *target, tt_protocol *protocol);
/* False where a temperature should be sent only if the user gave one. Call it once the target is identified.
 */
bool tt_target_takes_temperature(const tt_target *target);
void tt_target_free(tt_target *target);
/* "ollama" and the other local servers; NULL past the last. */
const char *tt_local_target_name(size_t index);
