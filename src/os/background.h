/* For a thread that computes beside a measuring one. */
#pragma once

/* The calling thread keeps its share of the CPU, but lets a thread that wakes go first. */
void tt_work_in_background(void);
