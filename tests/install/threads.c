/* Every call from several threads at once, for ThreadSanitizer. */
#include <pthread.h>
#include <tokentail.h>

enum { THREADS = 4, REQUESTS = 200, TOKENS = 20 };

static tokentail_recording *recording;
static tokentail_request shared, closed_under_us;

static void *work(void *label) {
    for (int r = 0; r < REQUESTS; r++) {
        tokentail_request own;
        tokentail_begin(recording, &(tokentail_start){.size = sizeof(tokentail_start), .label = label}, &own);
        for (int i = 0; i < TOKENS; i++) {
            tokentail_token(own, TOKENTAIL_TEXT);
            tokentail_token(shared, TOKENTAIL_TEXT);
        }
        tokentail_end(own, NULL);
        if (r == REQUESTS / 2) tokentail_end(shared, NULL);
        char *json = NULL;
        if (r % 50 == 0) tokentail_summary_json(recording, &json);
        tokentail_free_json(json);
    }
    return NULL;
}

static void *mark_until_closed(void *unused) {
    for (int i = 0; i < 100000 && tokentail_token(closed_under_us, TOKENTAIL_TEXT) == TOKENTAIL_OK;) i++;
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    if (argc != 2 ||
        tokentail_open(argv[1], &(tokentail_options){.size = sizeof(tokentail_options), .keep_requests = 50},
                       &recording))
        return 1;
    tokentail_begin(recording, NULL, &shared);
    tokentail_begin(recording, NULL, &closed_under_us);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, i % 2 ? "odd" : "even");
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, mark_until_closed, NULL);
    tokentail_status status = tokentail_close(recording);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    tokentail_free(recording);
    return status != TOKENTAIL_OK;
}
