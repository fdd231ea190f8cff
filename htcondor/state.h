/* What the negotiator keeps on disk, and the way there from HTCondor's accounts. */
#pragma once

#include "htcondor/issued-claims.h"
#include "htcondor/setup.h"
#include "negotiator/accountant/ledger.h"

bool state_is_stored(const Setup *setup);
/* Takes the accounts from HTCondor's log if Haggle has no file of its own, or if the log has later news. */
Ledger *state_load(const Setup *setup, IssuedClaims *issued, GError **error);
/* Replaces the file at once, and returns when it is on disk. */
bool state_save(const Setup *setup, const Ledger *ledger, const IssuedClaims *issued, GError **error);
