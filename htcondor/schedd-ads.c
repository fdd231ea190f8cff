#include "htcondor/schedd-ads.h"

#include "config/htcondor-version.h"
#include "htcondor/cedar/ads.h"

#include <string.h>

int64_t request_autocluster(const Ad *request)
{
    /* The dedicated scheduler's requests have none. */
    int64_t id = literal_integer_or(request, NAME("AutoClusterId"), -1);
    int64_t cluster = CLAMP(literal_integer(request, NAME("ClusterId")), 0, INT32_MAX);
    return id >= 0 ? id
                   : -1 - (cluster << 31 | CLAMP(literal_integer(request, NAME("ProcId")), 0, INT32_MAX));
}

bool submitter_is_dedicated(const Ad *submitter)
{
    return g_str_has_prefix(literal_text(submitter, NAME("Name")), "DedicatedScheduler@");
}

bool submitter_is_found_by_name(const Ad *submitter)
{
    const char *name = literal_text(submitter, NAME("Name"));
    return strchr(name, '@') == strrchr(name, '@') || submitter_is_dedicated(submitter) ||
           htcondor_version_is_since(literal_text(submitter, NAME("CondorVersion")), 25, 10);
}

bool submitter_may_be_curbed(const Ad *submitter)
{
    return htcondor_version_is_since(literal_text(submitter, NAME("CondorVersion")), 25, 11);
}

char *job_account(Evaluator *evaluator, const Ad *job)
{
    const char *group = ad_string(evaluator, job, NAME("AccountingGroup"), "");
    const char *user = literal_text(job, NAME("User"));
    const char *end = strrchr(user, '@') ?: strchr(user, '\0');
    return *group != '\0' ? g_strdup(group) : g_strndup(user, (size_t)(end - user));
}

char *submitter_account(const Ad *submitter)
{
    const char *name = literal_text(submitter, NAME("Name"));
    return g_strndup(name, (size_t)(strrchr(name, '@') - name));
}

GHashTable *autocluster_table_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

void *autocluster_table_add(GHashTable *table, const Ad *request, void *value)
{
    int64_t id = request_autocluster(request);
    void *first = g_hash_table_lookup(table, &id);
    if (first == NULL)
        g_hash_table_insert(table, g_memdup2(&id, sizeof id), value);
    return first ?: value;
}

void *autocluster_table_find(GHashTable *table, const Ad *request)
{
    int64_t id = request_autocluster(request);
    return g_hash_table_lookup(table, &id);
}

bool submitter_is_skipped(const Ad *submitter)
{
    if (ad_lookup(submitter, NAME("SkipMatchmaking")) == NULL)
        return false;
    g_autoptr(Evaluator) evaluator = evaluator_new(time(NULL));
    return ad_boolean(evaluator, submitter, NAME("SkipMatchmaking"), false);
}
