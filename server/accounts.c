/* After each commit there is a UsageRate for exactly the occupied slots in STORE_SLOTS, and the ledger has
 * charged each. A commit looks only at the slots and accounts that it touched. The ledger cannot be undone,
 * so a rollback after it has changed reads it from the store again, at a cost in proportion to the pool. */
#include "server/accounts.h"

#include "negotiator/cycle/cycle.h"
#include "negotiator/driver/claim.h"
#include "negotiator/rules/rules.h"
#include "server/cycles.h"
#include "server/timeline.h"
#include "server/usage.h"

#include <math.h>

/* The time up to which STORE_USAGE counts the slots that are still occupied. */
#define METERED_COUNTER "metered"

/* What an occupied slot costs, or what a submitter is entitled to. */
typedef struct {
    char *submitter;
    int64_t claim; /* 0 if the machine advertised the occupant itself */
    int64_t since; /* when it was last metered */
    double amounts[USAGE_KIND_COUNT];
} UsageRate;

struct Accounts {
    Ledger *ledger;
    GHashTable *charges;     /* by slot */
    GPtrArray *entitlements; /* of UsageRate, from the last cycle */
    HourlyUsage *usage, *entitled;
    GHashTable *touched_slots, *touched_accounts;
    bool ahead_of_disk; /* in the open transaction */
    bool reloaded;      /* any account may differ from its row */
    int64_t last_metered;
    int64_t outage_start, outage_end; /* the time that is not charged */
};

static void charge_free(void *charge)
{
    g_free(((UsageRate *)charge)->submitter);
    g_free(charge);
}

Accounts *accounts_new(void)
{
    Accounts *accounts = g_new(Accounts, 1);
    *accounts = (Accounts){.charges = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, charge_free),
                           .entitlements = g_ptr_array_new_with_free_func(charge_free),
                           .usage = usage_new(),
                           .entitled = usage_new(),
                           .touched_slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           .touched_accounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return accounts;
}

void accounts_free(Accounts *accounts)
{
    ledger_free(accounts->ledger);
    g_hash_table_unref(accounts->charges);
    g_ptr_array_unref(accounts->entitlements);
    usage_free(accounts->usage);
    usage_free(accounts->entitled);
    g_hash_table_unref(accounts->touched_slots);
    g_hash_table_unref(accounts->touched_accounts);
    g_free(accounts);
}

static bool may_be_occupied(const Ad *slot)
{
    return slot != NULL && (ad_lookup(slot, NAME("RemoteUser")) || ad_lookup(slot, NAME("AccountingGroup")));
}

void accounts_index(Accounts *accounts, const StoreChange *change)
{
    if (change->table == STORE_SLOTS && (may_be_occupied(change->before) || may_be_occupied(change->after)))
        g_hash_table_add(accounts->touched_slots, g_strdup(change->key));
}

static double weight_of(const Service *service, const Ad *slot)
{
    const MatchPolicy *policy = &service->settings->policy->match;
    if (slot_is_discounted(policy, service->evaluator, slot))
        return 0;
    return slot_weight(policy, service->evaluator, &(Scope){.ad = slot}, false);
}

/* The submitter is borrowed, and NULL if the slot is free or gone. */
static UsageRate price(const Service *service, const Ad *slot)
{
    if (!may_be_occupied(slot))
        return (UsageRate){0};
    const char *user = ad_string(service->evaluator, slot, NAME("RemoteUser"), NULL);
    return (UsageRate){.submitter =
                           (char *)ad_string(service->evaluator, slot, NAME("AccountingGroup"), user),
                       .claim = literal_integer(slot, NAME("ClaimNumber")),
                       .since = service->now,
                       .amounts = {[USAGE_WEIGHT] = weight_of(service, slot),
                                   [USAGE_CPUS] = usage_amount(service->evaluator, slot, NAME("Cpus")),
                                   [USAGE_GPUS] = usage_amount(service->evaluator, slot, NAME("GPUs")),
                                   [USAGE_MEMORY] = usage_amount(service->evaluator, slot, NAME("Memory"))}};
}

static UsageRate *charge_copy(UsageRate charge)
{
    charge.submitter = g_strdup(charge.submitter);
    return g_memdup2(&charge, sizeof charge);
}

static void touch_account(Accounts *accounts, const char *name)
{
    if (!g_hash_table_contains(accounts->touched_accounts, name))
        g_hash_table_add(accounts->touched_accounts, g_strdup(name));
    accounts->ahead_of_disk = true;
}

static void book(Service *service, const char *submitter, double weight, int64_t slots)
{
    const Policy *policy = service->settings->policy;
    ledger_charge(service->accounts->ledger, policy, submitter, weight, slots, service->now);
    touch_account(service->accounts, submitter);
    touch_account(service->accounts, group_of_submitter(policy->groups, submitter)->name);
}

static void meter(const Service *service, HourlyUsage *usage, UsageRate *charge)
{
    const Accounts *accounts = service->accounts;
    int64_t now = service->now;
    usage_add(usage, charge->submitter, charge->amounts, charge->since, MIN(now, accounts->outage_start));
    usage_add(usage, charge->submitter, charge->amounts, MAX(charge->since, accounts->outage_end), now);
    charge->since = MAX(charge->since, now);
}

static gboolean follow_slot(void *name, G_GNUC_UNUSED void *value, void *data)
{
    Service *service = data;
    Accounts *accounts = service->accounts;
    UsageRate *old = g_hash_table_lookup(accounts->charges, name);
    UsageRate latest = price(service, store_get(service->store, STORE_SLOTS, name));
    if (old != NULL && old->claim == latest.claim && g_strcmp0(old->submitter, latest.submitter) == 0) {
        if (latest.amounts[USAGE_WEIGHT] != old->amounts[USAGE_WEIGHT])
            book(service, old->submitter, latest.amounts[USAGE_WEIGHT] - old->amounts[USAGE_WEIGHT], 0);
        memcpy(old->amounts, latest.amounts, sizeof latest.amounts);
        return TRUE;
    }
    if (old != NULL) {
        book(service, old->submitter, -old->amounts[USAGE_WEIGHT], -1);
        meter(service, accounts->usage, old);
        g_hash_table_remove(accounts->charges, name);
    }
    if (latest.submitter != NULL) {
        book(service, latest.submitter, latest.amounts[USAGE_WEIGHT], 1);
        g_hash_table_insert(accounts->charges, g_strdup(name), charge_copy(latest));
    }
    return TRUE;
}

static gboolean save_account(void *name, G_GNUC_UNUSED void *value, void *data)
{
    Service *service = data;
    const Account *account = ledger_find(service->accounts->ledger, name);
    store_take(service->store, STORE_ACCOUNTS, name, account != NULL ? account_to_ad(account) : NULL);
    return TRUE;
}

void accounts_settle(Service *service)
{
    g_hash_table_foreach_remove(service->accounts->touched_slots, follow_slot, service);
    g_hash_table_foreach_remove(service->accounts->touched_accounts, save_account, service);
    usage_flush(service->accounts->usage, service->store);
}

void accounts_committed(Accounts *accounts)
{
    accounts->ahead_of_disk = false;
}

void accounts_roll_back(Service *service)
{
    if (service->accounts->ahead_of_disk)
        accounts_reload(service, NULL);
}

/* A row may count advertised occupants, who do not outlast a restart. So all use ends with the start of the
 * outage, and that of the slots begins again with its end. Neither moves an account that is already later. */
static void charge_afresh(Service *service)
{
    Accounts *accounts = service->accounts;
    const Policy *policy = service->settings->policy;
    const GPtrArray *all = ledger_accounts(accounts->ledger);
    for (guint i = 0; i < all->len; i++) {
        const Account *account = all->pdata[i];
        if (!account->is_group && account->slots_in_use > 0)
            ledger_charge(accounts->ledger, policy, account->name, -account->weight_in_use,
                          -account->slots_in_use, accounts->outage_start);
    }
    g_hash_table_remove_all(accounts->charges);
    int64_t metered = store_counter(service->store, METERED_COUNTER);
    GHashTableIter iter;
    void *name, *slot;
    for (store_iterate(service->store, STORE_SLOTS, &iter); g_hash_table_iter_next(&iter, &name, &slot);) {
        UsageRate charge = price(service, slot);
        if (charge.submitter == NULL)
            continue;
        if (charge.claim != 0)
            charge.since = MAX(metered, literal_integer(slot, NAME("JobStart")));
        ledger_charge(accounts->ledger, policy, charge.submitter, charge.amounts[USAGE_WEIGHT], 1,
                      accounts->outage_end);
        g_hash_table_insert(accounts->charges, g_strdup(name), charge_copy(charge));
    }
    ledger_apply_policy(accounts->ledger, policy);
}

bool accounts_reload(Service *service, GError **error)
{
    Accounts *accounts = service->accounts;
    g_autoptr(GPtrArray) ads = store_ads(service->store, STORE_ACCOUNTS);
    g_ptr_array_extend_and_steal(ads, store_ads(service->store, STORE_NOTES));
    Ledger *ledger = ledger_from_ads(ads, service->settings->policy, error);
    if (ledger == NULL)
        return false;
    ledger_free(accounts->ledger);
    accounts->ledger = ledger;
    charge_afresh(service);
    g_hash_table_remove_all(accounts->touched_slots);
    g_hash_table_remove_all(accounts->touched_accounts);
    accounts->ahead_of_disk = false;
    accounts->reloaded = true;
    return true;
}

int64_t accounts_last_written(const Service *service)
{
    int64_t of_accounts = timeline_latest(service->store, STORE_ACCOUNTS, NAME("LastUpdate"));
    return MAX(of_accounts, store_counter(service->store, METERED_COUNTER));
}

bool accounts_start(Service *service, GError **error)
{
    double lifetime = 0;
    g_autoptr(GPtrArray) advertised = store_ads(service->store, STORE_CLAIMED_SLOTS);
    for (guint i = 0; i < advertised->len; i++)
        lifetime = MAX(lifetime, literal_number(advertised->pdata[i], NAME("ClassAdLifetime")));
    double expiry = (double)accounts_last_written(service) + ceil(lifetime);
    service->accounts->outage_start = (int64_t)MIN((double)service->now, expiry);
    service->accounts->outage_end = service->now;
    return accounts_reload(service, error);
}

void accounts_step_usage(Service *service, ClockStep step)
{
    store_set_counter(service->store, METERED_COUNTER,
                      clock_step_time(step, store_counter(service->store, METERED_COUNTER)));
    usage_step(service->store, step, service->now);
}

void accounts_follow_step(Service *service, ClockStep step)
{
    Accounts *accounts = service->accounts;
    int64_t *times[] = {&accounts->last_metered, &accounts->outage_start, &accounts->outage_end};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        *times[i] = clock_step_time(step, *times[i]);
    for (guint i = 0; i < accounts->entitlements->len; i++) {
        UsageRate *entitlement = accounts->entitlements->pdata[i];
        entitlement->since = clock_step_time(step, entitlement->since);
    }
    accounts_reload(service, NULL);
}

static void touch_all(Service *service)
{
    const GPtrArray *all = ledger_accounts(service->accounts->ledger);
    for (guint i = 0; i < all->len; i++)
        touch_account(service->accounts, ((const Account *)all->pdata[i])->name);
}

void accounts_change_policy(Service *service, const Policy *old)
{
    Accounts *accounts = service->accounts;
    ledger_advance(accounts->ledger, old, service->now);
    ledger_apply_policy(accounts->ledger, service->settings->policy);
    touch_all(service);
    GHashTableIter iter;
    void *name;
    for (g_hash_table_iter_init(&iter, accounts->charges); g_hash_table_iter_next(&iter, &name, NULL);)
        g_hash_table_add(accounts->touched_slots, g_strdup(name));
}

static void save_notes(Service *service)
{
    g_autoptr(GHashTable) gone = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter iter;
    void *key;
    for (store_iterate(service->store, STORE_NOTES, &iter); g_hash_table_iter_next(&iter, &key, NULL);)
        g_hash_table_add(gone, key);
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        const GPtrArray *notes = ledger_notes(service->accounts->ledger, all_rules[rule]->name);
        for (guint i = 0; notes != NULL && i < notes->len; i++) {
            const Ad *note = notes->pdata[i];
            g_autofree char *name =
                g_strconcat(all_rules[rule]->name, " ", literal_string(note, NAME("Name")), NULL);
            const Ad *old = store_get(service->store, STORE_NOTES, name);
            g_hash_table_remove(gone, name);
            if (old == NULL || !ad_equal(old, note))
                store_put(service->store, STORE_NOTES, name, note);
        }
    }
    for (g_hash_table_iter_init(&iter, gone); g_hash_table_iter_next(&iter, &key, NULL);)
        store_put(service->store, STORE_NOTES, key, NULL);
}

static void meter_entitlements(Service *service)
{
    Accounts *accounts = service->accounts;
    for (guint i = 0; i < accounts->entitlements->len; i++)
        meter(service, accounts->entitled, accounts->entitlements->pdata[i]);
}

void accounts_record_cycle(Service *service, const CycleResult *result)
{
    Accounts *accounts = service->accounts;
    accounts->ahead_of_disk = true;
    cycle_commit(result, service->settings->policy, accounts->ledger);
    save_notes(service);
    const GPtrArray *all = ledger_accounts(accounts->ledger);
    for (guint i = 0; i < all->len; i++) {
        const Account *account = all->pdata[i];
        const Ad *row = store_get(service->store, STORE_ACCOUNTS, account->name);
        if (account->surcharge != (row != NULL ? literal_number(row, NAME("Surcharge")) : 0))
            touch_account(accounts, account->name);
    }
    meter_entitlements(service);
    g_ptr_array_set_size(accounts->entitlements, 0);
    for (const SubmitterRecord *record = result->submitters;
         record < result->submitters + result->submitter_count; record++)
        if (record->entitled > 0)
            g_ptr_array_add(
                accounts->entitlements,
                charge_copy((UsageRate){.submitter = (char *)record->name,
                                        .since = service->now,
                                        .amounts[USAGE_ENTITLED] = record->entitled,
                                        .amounts[USAGE_WAITING] = submitter_unmet_demand(result, record)}));
}

void accounts_meter(Service *service)
{
    Accounts *accounts = service->accounts;
    /* Any user's query leads here. */
    if (accounts->last_metered == service->now)
        return;
    accounts->last_metered = service->now;
    if (accounts->reloaded)
        touch_all(service);
    accounts->reloaded = false;
    GHashTableIter iter;
    void *charge;
    for (g_hash_table_iter_init(&iter, accounts->charges); g_hash_table_iter_next(&iter, NULL, &charge);)
        meter(service, accounts->usage, charge);
    if (g_hash_table_size(accounts->charges) > 0) {
        accounts->ahead_of_disk = true;
        store_set_counter(service->store, METERED_COUNTER,
                          MAX(service->now, store_counter(service->store, METERED_COUNTER)));
    }
    meter_entitlements(service);
    usage_flush(accounts->entitled, service->store);
    usage_trim(accounts->usage, service->store,
               service->now - (int64_t)service->settings->usage_days * 86400);
    service_commit(service, COMMIT_UNSYNCED, NULL);
}

Ledger *accounts_ledger(Service *service)
{
    ledger_advance(service->accounts->ledger, service->settings->policy, service->now);
    return ledger_copy(service->accounts->ledger);
}

bool answer_edit_account(Session *session, const Haggle__EditAccount *request, Haggle__Reply *reply,
                         GError **error)
{
    static const AccountEdit edits[] = {
        [HAGGLE__EDIT_ACCOUNT__EDIT__SET_FACTOR] = EDIT_FACTOR,
        [HAGGLE__EDIT_ACCOUNT__EDIT__SET_PRIORITY] = EDIT_REAL_PRIORITY,
        [HAGGLE__EDIT_ACCOUNT__EDIT__SET_CEILING] = EDIT_CEILING,
        [HAGGLE__EDIT_ACCOUNT__EDIT__SET_FLOOR] = EDIT_FLOOR,
        [HAGGLE__EDIT_ACCOUNT__EDIT__SET_ACCUMULATED] = EDIT_ACCUMULATED_USAGE,
        [HAGGLE__EDIT_ACCOUNT__EDIT__SET_BEGIN] = EDIT_FIRST_USAGE,
        [HAGGLE__EDIT_ACCOUNT__EDIT__SET_LAST] = EDIT_LAST_USAGE,
        [HAGGLE__EDIT_ACCOUNT__EDIT__RESET_USAGE] = EDIT_RESET_USAGE,
        [HAGGLE__EDIT_ACCOUNT__EDIT__RESET_ALL] = EDIT_RESET_ALL,
        [HAGGLE__EDIT_ACCOUNT__EDIT__DELETE] = EDIT_DELETE,
    };
    if (!session_administers(session, "change accounts", error))
        return false;
    if (request->edit == HAGGLE__EDIT_ACCOUNT__EDIT__NONE || (size_t)request->edit >= G_N_ELEMENTS(edits))
        return REFUSE(error, INVALID, "this server knows no account edit %d", request->edit);
    Service *service = session->service;
    WITH_LOCK(service);
    const Policy *policy = service->settings->policy;
    const Group *group = group_tree_find(policy->groups, request->name);
    AccountEdit edit = edits[request->edit];
    if (!ledger_edit(service->accounts->ledger, policy, request->name, edit, request->value, service->now,
                     error))
        return false;
    if (edit == EDIT_RESET_ALL)
        touch_all(service);
    else
        touch_account(service->accounts, group != NULL ? group->name : request->name);
    if (!service_commit(service, COMMIT_SYNCED, error))
        return false;
    g_message(
        "%s changed the account %s: %s %g", session->user, request->name,
        protobuf_c_enum_descriptor_get_value(&haggle__edit_account__edit__descriptor, request->edit)->name,
        request->value);
    cycles_ask(service->cycles);
    reply->count = 1;
    return true;
}
