#include "os/executable.h"

#include <stdlib.h>

char *tt_own_executable(void) {
    return realpath("/proc/self/exe", NULL);
}
