#include "collector/privacy.h"

#include "classad/literal.h"

#define PRIVATE_NAMES                    \
    {                                    \
        NAME("Environment"), NAME("Env") \
    }

static bool is_private(const Name *name)
{
    const Name *names[] = PRIVATE_NAMES;
    return name_is_among(name, names, G_N_ELEMENTS(names));
}

static bool has_secret(const Ad *ad)
{
    const Name *names[] = PRIVATE_NAMES;
    for (size_t i = 0; ad != NULL && i < G_N_ELEMENTS(names); i++)
        if (ad_lookup(ad, names[i]) != NULL && g_strcmp0(literal_string(ad, names[i]), "") != 0)
            return true;
    return false;
}

/* Sets the private attributes as `from` has them, or removes them if that is NULL. */
static const Ad *end_with_secrets(AdBuilder *builder, const Ad *from)
{
    const Name *names[] = PRIVATE_NAMES;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const Expr *expr = from != NULL ? ad_lookup(from, names[i]) : NULL;
        ad_builder_take(builder, names[i], expr != NULL ? expr_ref(expr) : NULL);
    }
    return ad_builder_end(builder);
}

const Ad *job_hide_environment(const Ad *job)
{
    return has_secret(job) ? end_with_secrets(ad_builder_new(job), NULL) : ad_ref(job);
}

/* A builder that starts from `base`, with the ad's own public attributes. */
static AdBuilder *rebase(const Ad *ad, const Ad *base)
{
    AdBuilder *builder = ad_builder_new(base);
    for (size_t i = 0; i < ad->count; i++) {
        const Name *name = ad_layout_name(ad->layout, i);
        if (!is_private(name))
            ad_builder_take(builder, name, ad->values[i] != NULL ? expr_ref(ad->values[i]) : NULL);
    }
    return builder;
}

void jobs_censor(GPtrArray *jobs, const char *user)
{
    g_autoptr(GHashTable) public_bases =
        g_hash_table_new_full(NULL, NULL, (GDestroyNotify)ad_unref, (GDestroyNotify)ad_unref);
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        if (!has_secret(job) && !has_secret(job->base))
            continue;
        const Ad *base = job->base != NULL ? g_hash_table_lookup(public_bases, job->base) : NULL;
        if (base == NULL && job->base != NULL) {
            base = ad_builder_end(rebase(job->base, NULL));
            g_hash_table_insert(public_bases, (void *)ad_ref(job->base), (void *)base);
        }
        bool own = g_str_equal(literal_text(job, NAME("Owner")), user);
        jobs->pdata[i] = (void *)end_with_secrets(rebase(job, base), own ? job : NULL);
        ad_unref(job);
    }
}
