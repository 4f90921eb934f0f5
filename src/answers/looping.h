/* Tells an answer that has got stuck. */
#pragma once

#include "base/span.h"

/* Whether it ends in one piece of text that is said four times or more in a row, over at least 48 bytes and
 * a third of the answer, or over 512 bytes. It takes linear time. */
bool tt_is_looping(tt_span text);
