#include "os/executable.h"

#include <limits.h>
#include <mach-o/dyld.h>
#include <stdlib.h>

char *tt_own_executable(void) {
    char path[PATH_MAX];
    uint32_t size = sizeof path;
    return _NSGetExecutablePath(path, &size) == 0 ? realpath(path, NULL) : NULL;
}
