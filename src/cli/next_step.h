/* The line that says what to do after a diagnosis. */
#pragma once

#include "analysis/diagnosis.h"
#include "render/screen.h"

/* Names the shipped tuning that tries the main cause's lever on this server, where there is one. */
void tt_suggest_tuning(const tt_diagnosis *diagnosis, tt_screen *screen);
