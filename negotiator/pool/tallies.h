/* Whether any autocluster passes a test, without a pass over them all in each cycle. */
#pragma once

#include "negotiator/pool/pool.h"

/* It must give one answer for as long as the autocluster lasts. */
typedef bool (*AutoclusterTest)(const Autocluster *autocluster);

/* The first call with a test costs a pass. From then on the pool counts those that come and go. */
bool pool_any_autocluster(const Pool *pool, AutoclusterTest test);
