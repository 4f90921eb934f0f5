#include "base/optional_library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static void *open_one_of(const char *const *files) {
#ifdef __APPLE__
    static const char *const folders[] = {"", "/opt/homebrew/lib/", "/usr/local/lib/"};
#else
    static const char *const folders[] = {""};
#endif
    for (; *files; files++) {
        for (size_t i = 0; i < TT_COUNT(folders); i++) {
            char path[128];
            snprintf(path, sizeof path, "%s%s", folders[i], *files);
            void *library = dlopen(path, RTLD_NOW);
            if (library) return library;
        }
    }
    return NULL;
}

bool tt_load_library(const char *const *files, const tt_library_function *functions, size_t count) {
    void *library = open_one_of(files);
    for (size_t i = 0; library && i < count; i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function) return false;
        memcpy(functions[i].place, &function, sizeof function);
    }
    return library != NULL;
}
