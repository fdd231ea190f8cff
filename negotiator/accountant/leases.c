#include "negotiator/accountant/leases.h"

#include "negotiator/accountant/ledger-private.h"

#define TERMS(noun, edit, figure)                                            \
    {                                                                        \
        noun, edit, figure, figure "LeaseExpiration", figure "PreLeaseValue" \
    }

const LeaseTerms lease_terms[LEASE_KINDS] = {
    [LEASE_FACTOR] = TERMS("priority factor", EDIT_FACTOR, "PriorityFactor"),
    [LEASE_CEILING] = TERMS("ceiling", EDIT_CEILING, "Ceiling"),
    [LEASE_FLOOR] = TERMS("floor", EDIT_FLOOR, "Floor"),
};

void ledger_note_leases(Ledger *ledger, const Account *account)
{
    for (LeaseKind kind = 0; kind < LEASE_KINDS; kind++)
        if (account->leases[kind].expiration != 0)
            ledger->first_lease_end = MIN(ledger->first_lease_end, account->leases[kind].expiration);
}

static Account *find_account(const Ledger *ledger, const Policy *policy, const char *name)
{
    const Group *group = group_tree_find(policy->groups, name);
    return g_hash_table_lookup(ledger->by_name, group != NULL ? group->name : name);
}

static double figure_of(const Account *account, LeaseKind kind)
{
    return kind == LEASE_FACTOR ? account->factor : kind == LEASE_CEILING ? account->ceiling : account->floor;
}

bool ledger_start_lease(Ledger *ledger, const Policy *policy, const char *name, LeaseKind kind, double value,
                        int64_t seconds, int64_t now, GError **error)
{
    if (seconds <= 0 || seconds > INT32_MAX) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "a lease must last from 1 to %d seconds",
                    INT32_MAX);
        return false;
    }
    Account blank = account_blank(policy, name, group_tree_find(policy->groups, name) != NULL);
    const Account *before = find_account(ledger, policy, name) ?: &blank;
    if (before->leases[kind].expiration != 0) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID,
                    "a lease on the %s of %s is already in effect, for another %" G_GINT64_FORMAT " s",
                    lease_terms[kind].noun, name, before->leases[kind].expiration - now);
        return false;
    }
    Lease lease = {.expiration = now + seconds,
                   .prior = figure_of(before, kind),
                   .prior_is_default = kind == LEASE_FACTOR && !before->factor_is_set,
                   .ever_given = true};
    if (!ledger_edit(ledger, policy, name, lease_terms[kind].edit, value, now, error))
        return false;
    Account *account = find_account(ledger, policy, name);
    account->leases[kind] = lease;
    ledger_note_leases(ledger, account);
    return true;
}

static void end_lease(const Policy *policy, Account *account, LeaseKind kind)
{
    Lease *lease = &account->leases[kind];
    lease->expiration = 0;
    account_set_figure(account, lease_terms[kind].edit,
                       lease->prior_is_default ? account_usual_factor(policy, account) : lease->prior);
    if (lease->prior_is_default)
        account->factor_is_set = false;
}

bool ledger_cancel_lease(Ledger *ledger, const Policy *policy, const char *name, LeaseKind kind,
                         GError **error)
{
    Account *account = find_account(ledger, policy, name);
    if (account == NULL || account->leases[kind].expiration == 0) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "no lease on the %s of %s is in effect",
                    lease_terms[kind].noun, name);
        return false;
    }
    end_lease(policy, account, kind);
    return true;
}

bool ledger_end_leases(Ledger *ledger, const Policy *policy, int64_t now, LeaseEnded *ended)
{
    if (now < ledger->first_lease_end)
        return false;
    bool any = false;
    ledger->first_lease_end = INT64_MAX;
    for (guint i = 0; i < ledger->accounts->len; i++) {
        Account *account = ledger->accounts->pdata[i];
        for (LeaseKind kind = 0; kind < LEASE_KINDS; kind++) {
            if (account->leases[kind].expiration == 0 || account->leases[kind].expiration > now)
                continue;
            end_lease(policy, account, kind);
            any = true;
            if (ended != NULL)
                ended(account, kind);
        }
        ledger_note_leases(ledger, account);
    }
    return any;
}
