/* What the negotiator keeps on disk, and the way from HTCondor's accounts and back to them. */
#pragma once

#include "htcondor/issued-claims.h"
#include "htcondor/setup.h"
#include "negotiator/accountant/ledger.h"

/* Takes the accounts from HTCondor's log if Haggle has none, or if HTCondor's negotiator has run since. */
Ledger *state_load(const Setup *setup, IssuedClaims *issued, GError **error);
/* Replaces the file at once, and returns when it is on disk. */
bool state_save(const Setup *setup, const Ledger *ledger, const IssuedClaims *issued, GError **error);

/* The text of an Accountantnew.log. */
GString *state_export(const Ledger *ledger);
