#pragma once

/* The path of this program's file, with links resolved; or NULL. The caller frees it. */
char *tt_own_executable(void);
