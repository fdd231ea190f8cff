/* Which of an HTCondor pool's negotiators a report follows. */
#pragma once

#include "classad/ad.h"

/* Sorts the Negotiator ads, and picks the one with that name, with or without its "@host". If `wanted` is
 * NULL, picks the pool's main one, or NULL if there is none at all. Tells the user unless there was no
 * choice. */
bool negotiator_choose(GPtrArray *ads, const char *wanted, const Ad **chosen, GError **error);
