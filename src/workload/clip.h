/* Generated audio: a run of tones over a little noise, as a mono WAV file of 16 kHz. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/random.h"

enum { TT_CLIP_SAMPLES_PER_S = 16000, TT_CLIP_BYTES_PER_S = 2 * TT_CLIP_SAMPLES_PER_S };

/* Loads libsndfile. Call it before the others, on one thread. */
bool tt_clip_prepare(tt_error *err);
/* Appends the file. */
void tt_clip_add(int64_t length_us, tt_random *random, tt_buf *out);
/* Of any audio file; TT_UNKNOWN where the library cannot tell, or did not load. */
int64_t tt_clip_length_us(tt_span file);
