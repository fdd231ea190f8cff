/* What holds of any autocluster, without a pass over them all in each cycle. The first call for each question
 * costs a pass. From then on the pool counts those that come and go. */
#pragma once

#include "negotiator/pool/pool.h"

/* A set of bits, or just true or false. It must be the same for as long as the autocluster lasts. */
typedef uint32_t (*AutoclusterTest)(const Autocluster *autocluster);

/* The bits that the test gives for any of them. */
uint32_t pool_any_autocluster(const Pool *pool, AutoclusterTest test);
