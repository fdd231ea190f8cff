/* What the accountant and the ledger's ads share. */
#pragma once

#include "negotiator/accountant/ledger.h"

struct Ledger {
    GPtrArray *accounts;
    GHashTable *by_name;
    uint64_t accounts_stamp;
    GHashTable *notes; /* rule -> ad_array_new() */
    int64_t updated;
    int64_t first_lease_end; /* no lease expires before this */
    bool any_surcharge;
};

/* A newcomer's account, which borrows the name. */
Account account_blank(const Policy *policy, const char *name, bool is_group);
double account_usual_factor(const Policy *policy, const Account *account);
/* For an edit that sets a figure, and a value in its range. */
void account_set_figure(Account *account, AccountEdit edit, double value);
/* Copies the account in, over any of its name. */
Account *ledger_store(Ledger *ledger, const Account *account);
void ledger_note_leases(Ledger *ledger, const Account *account);
void ledger_add_note(Ledger *ledger, const char *rule, const Ad *note);
