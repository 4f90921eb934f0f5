#include "library/guest.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "base/memory.h"

enum { MAX_STRUCT_BYTES = 4096 };

static _Thread_local jmp_buf *way_out;

/* These two take the place of base/memory.c, which prints and exits. */

void *tt_alloc(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory) longjmp(*way_out, 1);
    return memory;
}

void *tt_grow(void *items, size_t *capacity, size_t needed, size_t size) {
    if (items && needed <= *capacity) return items;
    size_t room = TT_MAX(TT_MAX(needed, *capacity * 2), 8);
    void *grown = room > SIZE_MAX / size ? NULL : realloc(items, room * size);
    if (!grown) longjmp(*way_out, 1);
    *capacity = room;
    return grown;
}

static tokentail_status attempt(tt_guest_work *work, void *argument, jmp_buf *here) {
    if (setjmp(*here)) return TOKENTAIL_MEMORY;
    return work(argument);
}

tokentail_status tt_as_guest(tt_guest_work *work, void *argument) {
    /* Under the host's locale, numbers could be written with a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return TOKENTAIL_MEMORY;
    locale_t hosts = uselocale(plain);
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    jmp_buf here;
    way_out = &here;
    tokentail_status status = attempt(work, argument, &here);
    way_out = NULL;
    int cause = errno;
    pthread_setcancelstate(cancel_state, &cancel_state);
    uselocale(hosts);
    freelocale(plain);
    errno = cause;
    return status;
}

unsigned tt_forks;

static void count_fork(void) {
    tt_forks++;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

void tt_count_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
}

bool tt_take_struct(void *ours, size_t our_size, const void *theirs) {
    if (!theirs) return true;
    size_t size = *(const size_t *)theirs;
    if (size < sizeof size || size > MAX_STRUCT_BYTES || size % sizeof size) return false;
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i]) return false;
    memcpy(ours, theirs, TT_MIN(size, our_size));
    return true;
}
