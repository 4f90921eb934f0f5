/* The cost of marking a token, against a bare read of the clock, in alternating rounds. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "os/clock.h"
#include "tokentail.h"

enum { ROUNDS = 15, REQUESTS_PER_ROUND = 200, TOKENS = 1000 };

typedef enum { CLOCK, TOKEN, TEXT, WHOLE_REQUEST, WAYS } way;
static const char *const names[WAYS] = {"clock read", "tokentail_token", "tokentail_mark, with text",
                                        "tokentail_token, with begin and end"};

/* CPU time, so that other work on the machine bends it less. NAN if a call failed. */
static double time_round_ns(tokentail_recording *recording, way how) {
    const tokentail_chunk word = {.size = sizeof word, .text = " word", .bytes = 5};
    int64_t spent_us = 0;
    unsigned failed = 0;
    for (int r = 0; r < REQUESTS_PER_ROUND; r++) {
        tokentail_request request;
        int64_t before_us = tt_thread_cpu_us();
        failed |= tokentail_begin(recording, NULL, &request);
        int64_t begun_us = tt_thread_cpu_us();
        for (int i = 0; i < TOKENS; i++)
            failed |= how == CLOCK  ? tt_now_ns() < 0
                      : how == TEXT ? tokentail_mark(request, &word)
                                    : tokentail_token(request, TOKENTAIL_TEXT);
        int64_t marked_us = tt_thread_cpu_us();
        failed |= tokentail_end(request, NULL);
        spent_us += how == WHOLE_REQUEST ? tt_thread_cpu_us() - before_us : marked_us - begun_us;
    }
    return failed ? NAN : (double)spent_us * 1e3 / (double)(REQUESTS_PER_ROUND * TOKENS);
}

static void *do_nothing(void *unused) {
    return unused;
}

int main(int argc, char **argv) {
    /* Locks are cheaper in a process that never had a second thread. */
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) == 0) pthread_join(thread, NULL);
    tokentail_recording *recording = NULL;
    if (argc != 2 || tokentail_open(argv[1], NULL, &recording)) {
        fputs("usage: bench_library NEW_FILE\n", stderr);
        return 2;
    }
    double best_ns[WAYS] = {INFINITY, INFINITY, INFINITY, INFINITY};
    for (int round = 0; round < ROUNDS * WAYS; round++) {
        double ns = time_round_ns(recording, (way)(round % WAYS));
        if (isnan(ns)) {
            fputs("a call failed\n", stderr);
            return 1;
        }
        best_ns[round % WAYS] = fmin(best_ns[round % WAYS], ns);
    }
    tokentail_free(recording);
    remove(argv[1]);
    printf("each token of %d-token requests, best of %d rounds\n", TOKENS, ROUNDS);
    for (way how = CLOCK; how < WAYS; how++)
        printf("%-38s %5.1f ns  %4.2f clock reads\n", names[how], best_ns[how],
               best_ns[how] / best_ns[CLOCK]);
    return 0;
}
