/* The ids and owners in a request that came to nothing. */
#pragma once

#include "collector/rpc/protocol.h"

/* An array of Haggle__Miss. */
GPtrArray *operand_errors_new(void);
void operand_errors_add(GPtrArray *errors, const char *operand, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The reply borrows them. */
void reply_set_operand_errors(Haggle__Reply *reply, const GPtrArray *errors);
