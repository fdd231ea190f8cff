/* What the accountant and the ledger's ads share. */
#pragma once

#include "negotiator/accountant/ledger.h"

struct Ledger {
    GPtrArray *accounts;
    GHashTable *by_name;
    GHashTable *notes; /* rule -> ad_array_new() */
    int64_t updated;
    bool any_surcharge;
};

/* A newcomer's account, which borrows the name. */
Account account_blank(const Policy *policy, const char *name, bool is_group);
/* Copies the account in, over any of its name. */
Account *ledger_store(Ledger *ledger, const Account *account);
void ledger_add_note(Ledger *ledger, const char *rule, const Ad *note);
