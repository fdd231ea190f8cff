/* Assertions that are too costly for the released program. `configure --enable-invariants` turns them on, as
 * CI does for its sanitizer builds. A function that only they call goes under #ifdef CHECK_INVARIANTS. */
#pragma once

#include <glib.h>

#ifdef CHECK_INVARIANTS
#define INVARIANT(condition) g_assert(condition)
#else
#define INVARIANT(condition) ((void)0)
#endif
