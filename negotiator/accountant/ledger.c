/* The accountant: how use turns into priority.
 *
 * An account's real priority decays towards the weight that it has in use, by PRIORITY_HALFLIFE. The formula
 * is exact while that weight is constant, so an account is advanced to the present before any change to it,
 * and need not be touched in between. Its `updated` never goes back, and its real priority, once advanced, is
 * at least MIN_REAL_PRIORITY. A charge goes to the submitter's account and to its group's, and costs two
 * look-ups. */
#include "negotiator/accountant/ledger-private.h"

#include <float.h>
#include <math.h>
#include <string.h>

static void account_free(void *data)
{
    Account *account = data;
    g_free((char *)account->name);
    ad_unref(account->source);
    g_free(account);
}

static void renew_stamp(Ledger *ledger)
{
    static _Atomic uint64_t last_stamp;
    ledger->accounts_stamp = ++last_stamp;
}

Ledger *ledger_new(void)
{
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->accounts = g_ptr_array_new_with_free_func(account_free);
    ledger->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    ledger->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    ledger->first_lease_end = INT64_MAX;
    renew_stamp(ledger);
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    if (ledger == NULL)
        return;
    g_hash_table_unref(ledger->by_name);
    g_hash_table_unref(ledger->notes);
    g_ptr_array_unref(ledger->accounts);
    g_free(ledger);
}

Ledger *ledger_copy(const Ledger *ledger)
{
    Ledger *copy = ledger_new();
    for (guint i = 0; i < ledger->accounts->len; i++)
        ledger_store(copy, ledger->accounts->pdata[i]);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, ledger->notes);
    for (void *rule, *notes; g_hash_table_iter_next(&iter, &rule, &notes);)
        ledger_set_notes(copy, rule, notes);
    copy->updated = ledger->updated;
    return copy;
}

Account *ledger_store(Ledger *ledger, const Account *account)
{
    Account *stored = g_hash_table_lookup(ledger->by_name, account->name);
    if (stored == NULL) {
        stored = g_new0(Account, 1);
        stored->name = g_strdup(account->name);
        g_ptr_array_add(ledger->accounts, stored);
        g_hash_table_insert(ledger->by_name, (char *)stored->name, stored);
    }
    const char *name = stored->name;
    const Ad *old_source = stored->source;
    *stored = *account;
    stored->name = name;
    if (stored->source != NULL)
        ad_ref(stored->source);
    ad_unref(old_source);
    ledger->updated = MAX(ledger->updated, account->updated);
    ledger->any_surcharge |= account->surcharge != 0;
    ledger_note_leases(ledger, stored);
    return stored;
}

const Account *ledger_find(const Ledger *ledger, const char *name)
{
    return g_hash_table_lookup(ledger->by_name, name);
}

const GPtrArray *ledger_accounts(const Ledger *ledger)
{
    return ledger->accounts;
}

uint64_t ledger_accounts_stamp(const Ledger *ledger)
{
    return ledger->accounts_stamp;
}

int64_t ledger_updated(const Ledger *ledger)
{
    return ledger->updated;
}

double account_usual_factor(const Policy *policy, const Account *account)
{
    if (!account->is_group)
        return policy_priority_factor(policy, account->name);
    const Group *group = group_tree_find(policy->groups, account->name);
    return group != NULL && group->priority_factor > 0 ? group->priority_factor : policy->default_factor;
}

static void renew_priority(Account *account)
{
    account->priority = CLAMP(account->real_priority * account->factor, DBL_MIN, DBL_MAX);
}

Account account_blank(const Policy *policy, const char *name, bool is_group)
{
    Account account = {.name = name, .is_group = is_group, .real_priority = MIN_REAL_PRIORITY, .ceiling = -1};
    account.factor = account_usual_factor(policy, &account);
    renew_priority(&account);
    return account;
}

static void advance(Ledger *ledger, const Policy *policy, Account *account, int64_t now)
{
    int64_t since = account->updated;
    if (now <= since)
        return;
    account->updated = now;
    ledger->updated = MAX(ledger->updated, now);
    double usage = account->weight_in_use + account->surcharge;
    bool active = usage > 0 || account->slots_in_use > 0;
    if (since == 0 || (!active && account->real_priority == MIN_REAL_PRIORITY))
        return;

    double seconds = (double)now - (double)since;
    double kept = exp2(-seconds / policy->half_life);
    account->real_priority = MAX(MIN_REAL_PRIORITY, kept * account->real_priority + (1 - kept) * usage);
    renew_priority(account);
    if (active) {
        account->weighted_seconds += usage * seconds;
        account->slot_seconds += (double)account->slots_in_use * seconds;
        account->first_usage = account->first_usage != 0 ? account->first_usage : since;
        account->last_usage = now;
    }
}

void ledger_advance(Ledger *ledger, const Policy *policy, int64_t now)
{
    for (guint i = 0; i < ledger->accounts->len; i++)
        advance(ledger, policy, ledger->accounts->pdata[i], now);
}

static Account *open_account(Ledger *ledger, const Policy *policy, const char *name, bool is_group,
                             int64_t now)
{
    Account *account = g_hash_table_lookup(ledger->by_name, name);
    if (account == NULL) {
        Account blank = account_blank(policy, name, is_group);
        account = ledger_store(ledger, &blank);
    }
    advance(ledger, policy, account, now);
    return account;
}

static Account *open_group_of(Ledger *ledger, const Policy *policy, const char *submitter, int64_t now)
{
    return open_account(ledger, policy, group_of_submitter(policy->groups, submitter)->name, true, now);
}

static void add_use(Account *account, double weight, int64_t slots, int64_t now)
{
    account->slots_in_use = MAX(0, account->slots_in_use + slots);
    /* Fractional weights would otherwise leave a residue behind the last claim. */
    bool emptied = slots < 0 && account->slots_in_use == 0;
    account->weight_in_use = emptied ? 0 : MAX(0, account->weight_in_use + weight);
    if (slots > 0 && now > 0) {
        account->first_usage = account->first_usage != 0 ? account->first_usage : now;
        account->last_usage = MAX(account->last_usage, now);
    }
}

void ledger_charge(Ledger *ledger, const Policy *policy, const char *submitter, double weight, int64_t slots,
                   int64_t now)
{
    add_use(open_account(ledger, policy, submitter, false, now), weight, slots, now);
    add_use(open_group_of(ledger, policy, submitter, now), weight, slots, now);
}

void ledger_observe(Ledger *ledger, const Policy *policy, const Pool *pool, int64_t now)
{
    for (guint i = 0; i < ledger->accounts->len; i++) {
        Account *account = ledger->accounts->pdata[i];
        advance(ledger, policy, account, now);
        account->weight_in_use = 0;
        account->slots_in_use = 0;
    }
    const GPtrArray *submitters = pool_submitters(pool);
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        ledger_charge(ledger, policy, submitter->name, submitter->usage, submitter->slot_count, now);
    }
}

void ledger_apply_policy(Ledger *ledger, const Policy *policy)
{
    guint count = ledger->accounts->len;
    for (guint i = 0; i < count; i++) {
        Account *account = ledger->accounts->pdata[i];
        advance(ledger, policy, account, ledger->updated);
        double factor = account->factor_is_set ? account->factor : account_usual_factor(policy, account);
        if (factor != account->factor) {
            account->factor = factor;
            renew_priority(account);
        }
        if (account->is_group) {
            account->weight_in_use = account->surcharge = 0;
            account->slots_in_use = 0;
        }
    }
    for (guint i = 0; i < count; i++) {
        const Account *account = ledger->accounts->pdata[i];
        if (account->is_group || (account->slots_in_use == 0 && account->surcharge == 0))
            continue;
        Account *group = open_group_of(ledger, policy, account->name, ledger->updated);
        add_use(group, account->weight_in_use, account->slots_in_use, ledger->updated);
        group->surcharge += account->surcharge;
    }
}

void ledger_set_surcharge(Ledger *ledger, const Policy *policy, const char *submitter, double weight,
                          int64_t now)
{
    Account *account = open_account(ledger, policy, submitter, false, now);
    open_group_of(ledger, policy, submitter, now)->surcharge += weight - account->surcharge;
    account->surcharge = weight;
    ledger->any_surcharge = true;
}

void ledger_clear_surcharges(Ledger *ledger, const Policy *policy, int64_t now)
{
    for (guint i = 0; ledger->any_surcharge && i < ledger->accounts->len; i++) {
        Account *account = ledger->accounts->pdata[i];
        if (account->surcharge != 0)
            advance(ledger, policy, account, now);
        account->surcharge = 0;
    }
    ledger->any_surcharge = false;
}

static void reset_usage(Account *account, int64_t now)
{
    account->weighted_seconds = account->slot_seconds = 0;
    account->first_usage = now;
}

static void delete_account(Ledger *ledger, const Policy *policy, Account *account)
{
    if (account->slots_in_use == 0 && account->surcharge == 0) {
        g_hash_table_remove(ledger->by_name, account->name);
        g_ptr_array_remove_fast(ledger->accounts, account);
        renew_stamp(ledger);
        return;
    }
    Account fresh = account_blank(policy, account->name, account->is_group);
    fresh.updated = account->updated;
    fresh.surcharge = account->surcharge;
    add_use(&fresh, account->weight_in_use, account->slots_in_use, account->updated);
    ledger_store(ledger, &fresh);
}

static bool check_edit(AccountEdit edit, double value, GError **error)
{
    static const struct {
        const char *what;
        double least;
    } ranges[] = {
        [EDIT_FACTOR] = {"a priority factor", 1},
        [EDIT_REAL_PRIORITY] = {"a real priority", MIN_REAL_PRIORITY},
        [EDIT_CEILING] = {"a ceiling", -1},
        [EDIT_FLOOR] = {"a floor", 0},
        [EDIT_ACCUMULATED_USAGE] = {"accumulated usage", 0},
        [EDIT_FIRST_USAGE] = {"a time", 0},
        [EDIT_LAST_USAGE] = {"a time", 0},
    };
    static const double most = 1e18;
    if (edit >= G_N_ELEMENTS(ranges) || (value >= ranges[edit].least && value <= most))
        return true;
    g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "%s must be from %g to %g, not %g",
                ranges[edit].what, ranges[edit].least, most, value);
    return false;
}

void account_set_figure(Account *account, AccountEdit edit, double value)
{
    switch (edit) {
    case EDIT_FACTOR:
        account->factor = value;
        account->factor_is_set = true;
        renew_priority(account);
        break;
    case EDIT_REAL_PRIORITY:
        account->real_priority = value;
        renew_priority(account);
        break;
    case EDIT_CEILING:
        account->ceiling = value < 0 ? -1 : value;
        break;
    case EDIT_FLOOR:
        account->floor = value;
        break;
    case EDIT_ACCUMULATED_USAGE:
        account->weighted_seconds = value;
        break;
    case EDIT_FIRST_USAGE:
        account->first_usage = (int64_t)value;
        break;
    case EDIT_LAST_USAGE:
        account->last_usage = (int64_t)value;
        break;
    default:
        g_assert_not_reached();
    }
}

bool ledger_edit(Ledger *ledger, const Policy *policy, const char *name, AccountEdit edit, double value,
                 int64_t now, GError **error)
{
    if (!check_edit(edit, value, error))
        return false;
    if (edit == EDIT_RESET_ALL) {
        ledger_advance(ledger, policy, now);
        for (guint i = 0; i < ledger->accounts->len; i++)
            reset_usage(ledger->accounts->pdata[i], now);
        return true;
    }
    const Group *group = group_tree_find(policy->groups, name);
    name = group != NULL ? group->name : name;
    bool sets_figure = edit != EDIT_RESET_USAGE && edit != EDIT_DELETE;
    if (*name == '\0' || (!sets_figure && ledger_find(ledger, name) == NULL)) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "there is no account named \"%s\"", name);
        return false;
    }
    Account *account = open_account(ledger, policy, name, group != NULL, now);
    if (sets_figure)
        account_set_figure(account, edit, value);
    else if (edit == EDIT_RESET_USAGE)
        reset_usage(account, now);
    else
        delete_account(ledger, policy, account);
    return true;
}

const GPtrArray *ledger_notes(const Ledger *ledger, const char *rule)
{
    return g_hash_table_lookup(ledger->notes, rule);
}

void ledger_add_note(Ledger *ledger, const char *rule, const Ad *note)
{
    GPtrArray *notes = g_hash_table_lookup(ledger->notes, rule);
    if (notes == NULL) {
        notes = ad_array_new();
        g_hash_table_insert(ledger->notes, g_strdup(rule), notes);
    }
    g_ptr_array_add(notes, (void *)ad_ref(note));
}

void ledger_set_notes(Ledger *ledger, const char *rule, const GPtrArray *notes)
{
    g_hash_table_remove(ledger->notes, rule);
    for (guint i = 0; notes != NULL && i < notes->len; i++)
        ledger_add_note(ledger, rule, notes->pdata[i]);
}
