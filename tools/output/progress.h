/* One line of progress on standard error. It shows only on a terminal, and only once the work has taken
 * half a second. Any thread may call these, as often as once per block read. */
#pragma once

#include <stdint.h>

/* A total of 0 means that it is not known, and that `done` counts bytes. */
void progress_show(const char *task, uint64_t done, uint64_t total);

/* Call before printing results. */
void progress_clear(void);
