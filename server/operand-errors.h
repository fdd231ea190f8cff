/* The ids and owners in a request that came to nothing. */
#pragma once

#include "collector/rpc/protocol.h"

/* An array of Haggle__Miss. */
GPtrArray *misses_new(void);
void misses_add(GPtrArray *misses, const char *operand, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The reply borrows them. */
void reply_set_misses(Haggle__Reply *reply, const GPtrArray *misses);
