/* Signs requests to AWS with Signature Version 4. */
#pragma once

#include <time.h>

#include "net/client.h"

typedef struct tt_signer {
    const char *service;
    char region[40];
    tt_span key_id, secret, session_token; /* the last may be empty */
    tt_url url;                            /* the only origin that it signs for */
} tt_signer;

/* Must succeed before anything is signed. */
bool tt_signer_load(tt_error *err);
bool tt_signer_covers(const tt_signer *signer, const tt_url *url);
/* Appends the call's header lines, and those of its signature. */
void tt_sign_call(const tt_signer *signer, const tt_call *call, time_t now, tt_buf *out);
