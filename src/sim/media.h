/* Images and clips as the sim takes them in: a token for each 28 by 28 pixels, and 25 for a second of sound.
 */
#pragma once

#include "sim/prompt.h"

/* Reads each PNG, JPEG and WAV file that a body holds in base64, in whichever API's form. */
void tt_sim_read_media(tt_sim_prompt *prompt, tt_span body);
