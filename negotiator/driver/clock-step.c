#include "negotiator/driver/clock-step.h"

#include "classad/literal.h"
#include "negotiator/accountant/leases.h"

ClockStep clock_step_by(int64_t seconds)
{
    return (ClockStep){seconds, .after = 0, .latest = INT64_MAX};
}

ClockStep clock_step_back_to(int64_t now, int64_t last)
{
    return (ClockStep){last > now ? now - last : 0, .after = now, .latest = now};
}

int64_t clock_step_time(ClockStep step, int64_t time)
{
    int64_t moved = 0;
    if (time <= step.after || __builtin_add_overflow(time, step.seconds, &moved))
        return time;
    return CLAMP(moved, 1, step.latest);
}

const Ad *clock_step_ad(ClockStep step, const Ad *ad, const Name *const *names)
{
    AdBuilder *builder = NULL;
    for (; *names != NULL; names++) {
        int64_t time = literal_integer(ad, *names), moved = clock_step_time(step, time);
        if (moved == time)
            continue;
        builder = builder ?: ad_builder_new(ad);
        ad_builder_set(builder, *names, value_integer(moved));
    }
    return builder != NULL ? ad_builder_end(builder) : ad_ref(ad);
}

/* A window's note has Entries = { time, amount, time, amount, ... }. */
static const Ad *step_window(ClockStep step, const Ad *note, const Expr *entries)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    for (size_t i = 0; i < expr_child_count(entries); i++) {
        const Expr *item = expr_child(entries, i);
        bool is_time =
            i % 2 == 0 && expr_kind(item) == EXPR_LITERAL && expr_literal(item).type == VALUE_INTEGER;
        g_ptr_array_add(
            items, (void *)(is_time ? expr_from_integer(clock_step_time(step, expr_literal(item).integer))
                                    : expr_ref(item)));
    }
    AdBuilder *builder = ad_builder_new(note);
    ad_builder_take(builder, NAME("Entries"), expr_new_list((const Expr *const *)items->pdata, items->len));
    return ad_builder_end(builder);
}

const Ad *clock_step_ledger_ad(ClockStep step, const Ad *ad)
{
    const Expr *entries = ad_lookup(ad, NAME("Entries"));
    if (entries != NULL && expr_kind(entries) == EXPR_LIST)
        return step_window(step, ad, entries);
    const Name *times[] = {NAME("LastUpdate"),
                           NAME("BeginUsageTime"),
                           NAME("LastUsageTime"),
                           NAME("Updated"),
                           NAME("WaitingSince"),
                           NAME("HeldSince"),
                           NULL};
    g_autoptr(ConstAd) moved = clock_step_ad(step, ad, times);
    /* These lie ahead, and keep what is left of them. */
    const Name *expirations[LEASE_KINDS + 1] = {0};
    for (LeaseKind kind = 0; kind < LEASE_KINDS; kind++)
        expirations[kind] = name_permanent(lease_terms[kind].expiration);
    return clock_step_ad(clock_step_by(step.seconds), moved, expirations);
}

void clock_step_ledger(ClockStep step, Ledger **ledger, const Policy *policy)
{
    g_autoptr(Ledger) old = *ledger;
    g_autoptr(GPtrArray) ads = ledger_to_ads(old);
    g_autoptr(GPtrArray) moved = ad_array_new();
    for (guint i = 0; i < ads->len; i++)
        g_ptr_array_add(moved, (void *)clock_step_ledger_ad(step, ads->pdata[i]));
    *ledger = ledger_from_ads(moved, policy, NULL);
    g_assert(*ledger != NULL);
}
