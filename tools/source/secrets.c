#include "tools/source/secrets.h"

#include "classad/literal.h"
#include "collector/privacy.h"

static const Ad *without_claim_ids(const Ad *ad)
{
    const Name *const names[] = {NAME("ClaimId"),       NAME("ClaimIds"),       NAME("ClaimIdList"),
                                 NAME("ChildClaimIds"), NAME("PairedClaimId"),  NAME("PreemptingClaimId"),
                                 NAME("PublicClaimId"), NAME("PublicClaimIds"), NAME("TransferKey"),
                                 NAME("Capability")};
    AdBuilder *builder = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        /* Capability is an old name for a claim id, but as a number it describes a GPU. */
        double number = 0;
        if (ad_lookup(ad, names[i]) == NULL || value_to_number(ad_literal(ad, names[i]), &number))
            continue;
        builder = builder ?: ad_builder_new(ad);
        ad_builder_remove(builder, names[i]);
    }
    return builder != NULL ? ad_builder_end(builder) : ad_ref(ad);
}

static void replace_each(GPtrArray *ads, const Ad *(*change)(const Ad *ad))
{
    for (guint i = 0; i < ads->len; i++) {
        g_autoptr(ConstAd) before = ads->pdata[i];
        ads->pdata[i] = (void *)change(before);
    }
}

void slots_drop_secrets(GPtrArray *slots)
{
    replace_each(slots, without_claim_ids);
}

void jobs_drop_secrets(GPtrArray *jobs)
{
    replace_each(jobs, without_claim_ids);
    replace_each(jobs, job_hide_environment);
}
