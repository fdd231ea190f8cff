#include "htcondor/account-edits.h"

#include "negotiator/accountant/leases.h"

#include <string.h>

enum {
    MAX_ACCOUNT_NAME = 1024,
};

static void log_lease_end(const Account *account, LeaseKind kind)
{
    g_message("The lease on the %s of %s has ended", lease_terms[kind].noun, account->name);
}

static void want_update(Negotiator *negotiator)
{
    negotiator->update_wanted = negotiator->driver->schedule.changed = true;
    g_cond_broadcast(&negotiator->changed);
}

/* Nothing is saved, since the next start would end these leases too. */
static gboolean end_leases(gpointer data)
{
    Negotiator *negotiator = data;
    g_mutex_lock(&negotiator->lock);
    if (ledger_end_leases(negotiator->ledger, negotiator->setup->policy,
                          (int64_t)pool_clock_read(negotiator->clock), log_lease_end))
        want_update(negotiator);
    g_mutex_unlock(&negotiator->lock);
    return G_SOURCE_CONTINUE;
}

void negotiator_watch_leases(Negotiator *negotiator)
{
    end_leases(negotiator);
    g_timeout_add_seconds(1, end_leases, negotiator);
}

static bool change_ledger(Ledger *ledger, const Policy *policy, const AccountChange *change, int64_t now,
                          GError **error)
{
    if (change->action == CHANGE_START_LEASE)
        return ledger_start_lease(ledger, policy, change->name, change->lease, change->value, change->seconds,
                                  now, error);
    if (change->action == CHANGE_CANCEL_LEASE)
        return ledger_cancel_lease(ledger, policy, change->name, change->lease, error);
    return ledger_edit(ledger, policy, change->name, change->edit, change->value, now, error);
}

static bool save_change(Negotiator *negotiator, const AccountChange *change, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    g_autoptr(Ledger) edited = ledger_copy(negotiator->ledger);
    if (!change_ledger(edited, negotiator->setup->policy, change, (int64_t)pool_clock_read(negotiator->clock),
                       error) ||
        !state_save(negotiator->setup, edited, negotiator->issued, error))
        return false;
    ledger_free(negotiator->ledger);
    negotiator->ledger = g_steal_pointer(&edited);
    if (change->action == CHANGE_EDIT && change->edit == EDIT_DELETE)
        g_ptr_array_add(negotiator->deleted, g_strdup(change->name));
    want_update(negotiator);
    return true;
}

bool negotiator_change_account(Negotiator *negotiator, const AccountChange *change, GError **error)
{
    if (strlen(change->name) > MAX_ACCOUNT_NAME || strpbrk(change->name, " \t\r\n") != NULL)
        return CEDAR_REFUSE(error, INVALID, "that is not the name of an account");
    end_leases(negotiator);
    return save_change(negotiator, change, error);
}
