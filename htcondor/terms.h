/* What each negotiation opens with: above all, the significant attributes, which the schedd is to send. */
#pragma once

#include "htcondor/setup.h"
#include "negotiator/pool/pool.h"

typedef struct {
    const Ad *ad;
    bool in_order; /* the requests lack their priorities, and each schedd lists them in its queue's order */
    GHashTable *names; /* that have been read under this setup */
} Terms;

void terms_clear(Terms *terms);
/* Adds what the slots, the policy and the requests now in the pool read of a job. A name stays once it is
 * there, since every change has all requests fetched again. True if `ad` is new. */
bool terms_follow(Terms *terms, const Setup *setup, const Pool *pool);
