/* Fails each of the library's allocations in turn. Link it with --wrap=calloc and --wrap=realloc. */
#include <tokentail.h>

void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *items, size_t size);

static int allocations_left;

void *__wrap_calloc(size_t count, size_t size) {
    return allocations_left-- ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *items, size_t size) {
    return allocations_left-- ? __real_realloc(items, size) : NULL;
}

int main(int argc, char **argv) {
    int refusals = 0;
    for (int turn = 0; argc == 2 && allocations_left <= 0; turn++) {
        allocations_left = turn;
        tokentail_recording *recording = NULL;
        tokentail_open(argv[1], &(tokentail_options){.size = sizeof(tokentail_options), .overwrite = 1},
                       &recording);
        for (int r = 0; r < 2; r++) {
            tokentail_request request;
            tokentail_begin(recording, &(tokentail_start){.size = sizeof(tokentail_start), .label = "a"},
                            &request);
            for (int i = 0; i < 3; i++) tokentail_token(request, TOKENTAIL_TEXT);
            tokentail_end(request, NULL);
        }
        char *json = NULL;
        refusals += tokentail_summary_json(recording, &json) == TOKENTAIL_MEMORY;
        tokentail_free_json(json);
        tokentail_free(recording);
    }
    return refusals == 0;
}
