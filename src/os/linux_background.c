#include "os/background.h"

#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONG_SLICE_NS = 30000000 };

/* A batch thread preempts no other. From Linux 6.12, one with a longer slice is preempted at once too. */
void tt_work_in_background(void) {
    /* The first version of sched_attr, which only recent C libraries declare. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } wish = {sizeof wish, SCHED_BATCH, .nice = getpriority(PRIO_PROCESS, 0), .runtime_ns = LONG_SLICE_NS};
    syscall(SYS_sched_setattr, 0, &wish, 0);
}
