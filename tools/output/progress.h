/* One line of progress on standard error. It shows only on a terminal, and only once the work has taken
 * half a second. Any thread may call these, as often as once per block read. */
#pragma once

#include "classad/formats/reader.h"

#include <stdint.h>

/* A total of 0 means that it is not known, and `done` shows as a count. */
void progress_show(const char *task, uint64_t done, uint64_t total);

/* ads_read_file(), showing how many ads it has read. */
bool progress_read_ads(const char *path, AdSink sink, void *data, GError **error);

/* Call before printing results. */
void progress_clear(void);
