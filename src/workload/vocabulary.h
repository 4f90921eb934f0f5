/* The words of generated prompts, by class. */
#pragma once

#include "base/random.h"

/* A word with its leading space, or a mark. The classes:
 *   d determiner   p person   t thing   l place   j adjective for a person   q adjective for the rest
 *   a verb alone   h verb on a thing    g verb on a person    k verb before "that"
 *   m manner       w time     r preposition       c conjunction
 *   A "and"   S "was"   T "that"   W "who"   ',' and '.' themselves */
tt_span tt_vocabulary_pick(char word_class, tt_random *random);
