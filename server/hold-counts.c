#include "server/hold-counts.h"

/* HTCondor's, by HoldReasonCode, for the holds that this pool's server and workers make. */
static const char *const LABELS[] = {
    [1] = "UserRequest",         [3] = "JobPolicy",          [6] = "FailedToCreateProcess",
    [7] = "UnableToOpenOutput",  [8] = "UnableToOpenInput",  [12] = "TransferOutputError",
    [13] = "TransferInputError", [14] = "IwdError",          [15] = "SubmittedOnHold",
    [26] = "SystemPolicy",       [34] = "JobOutOfResources", [46] = "JobDurationExceeded",
    [47] = "JobExecuteExceeded",
};

static void add_one(AdBuilder *ad, const Name *name)
{
    const Expr *old = ad_builder_lookup(ad, name);
    Value count = old != NULL && expr_kind(old) == EXPR_LITERAL ? expr_literal(old) : VALUE_OF_UNDEFINED;
    ad_builder_set(
        ad, name, value_integer(1 + (count.type == VALUE_INTEGER ? CLAMP(count.integer, 0, G_MAXINT32) : 0)));
}

void hold_counts_add(AdBuilder *job, int64_t code)
{
    add_one(job, NAME("NumHolds"));
    const char *label = code >= 0 && code < (int64_t)G_N_ELEMENTS(LABELS) ? LABELS[code] : NULL;
    const Expr *old = ad_builder_lookup(job, NAME("NumHoldsByReason"));
    AdBuilder *counts = ad_builder_new(old != NULL && expr_kind(old) == EXPR_AD ? expr_ad(old) : NULL);
    add_one(counts, name_permanent(label ?: "Unspecified"));
    ad_builder_take(job, NAME("NumHoldsByReason"), expr_new_ad(ad_builder_end(counts)));
}
