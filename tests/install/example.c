/* A user's program, in both C and C++: it records one request to argv[1], and prints the summary. */
#include <locale.h>
#include <stdio.h>
#include <tokentail.h>

/* The library has a function of this name inside. */
int tt_alloc(void) {
    return 0;
}

int main(int argc, char **argv) {
    setlocale(LC_ALL, "");
    tokentail_recording *recording = NULL;
    tokentail_request request;
    char *json = NULL;
    if (argc != 2 || tokentail_open(argv[1], NULL, &recording)) return 1;
    tokentail_begin(recording, NULL, &request);
    for (int i = 0; i < 20; i++) tokentail_token(request, TOKENTAIL_TEXT);
    int failed = tokentail_end(request, NULL) || tokentail_summary_json(recording, &json);
    if (!failed) puts(json);
    tokentail_free_json(json);
    tokentail_free(recording);
    return failed + tt_alloc();
}
