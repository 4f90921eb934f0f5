#include "net/libcurl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

tt_libcurl tt_curl;
static void *library;
static bool loaded;
static char first_fault[160];

static void load(void) {
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"};
    for (size_t i = 0; !library && i < TT_COUNT(names); i++) {
        library = dlopen(names[i], RTLD_LAZY);
        if (!library && !i) snprintf(first_fault, sizeof first_fault, ": %s", dlerror());
    }
    if (!library) return;
#define X(name)                                                                                              \
    tt_curl.name = (__typeof__(tt_curl.name))dlsym(library, "curl_" #name);                                  \
    if (!tt_curl.name) return;
    TT_CURL_FUNCTIONS(X)
#undef X
    loaded = tt_curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

bool tt_libcurl_load(tt_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded ||
           tt_fail(err, "install it (apt-get install libcurl4), unless the cause is a limit of ulimit",
                   "this route needs libcurl, which did not load%s", first_fault);
}

void *tt_libcurl_symbol(const char *name) {
    return dlsym(library, name);
}
