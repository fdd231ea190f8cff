#include "server/jobs.h"

#include "classad/quantity.h"
#include "server/events.h"
#include "server/hold-counts.h"
#include "server/other-removals.h"

/* Anyone may ask to go last. */
#define NICE_GROUP "nice-user"

void job_put(Service *service, AdBuilder *job)
{
    const Ad *ad = ad_builder_end(job);
    store_take(service->store, STORE_JOBS, job_key(job_id(ad)).text, ad);
}

void job_hold(Service *service, const Ad *job, const char *reason, int code, int subcode)
{
    AdBuilder *builder = job_in_status(job, JOB_HELD, service->now);
    ad_builder_set_string(builder, NAME("HoldReason"), reason);
    ad_builder_set(builder, NAME("HoldReasonCode"), value_integer(code));
    ad_builder_set(builder, NAME("HoldReasonSubCode"), value_integer(subcode));
    hold_counts_add(builder, code);
    g_autoptr(ConstAd) held = ad_builder_end(builder);
    store_put(service->store, STORE_JOBS, job_key(job_id(held)).text, held);
    event_note_hold(service, held);
}

void job_set_suspended(Service *service, const Ad *job, bool is_suspended)
{
    AdBuilder *builder = job_in_status(job, is_suspended ? JOB_SUSPENDED : JOB_RUNNING, service->now);
    const Name *total = NAME("CumulativeSuspensionTime");
    if (is_suspended)
        job_count(builder, job, NAME("TotalSuspensions"));
    else
        ad_builder_set(builder, total,
                       quantity_value(literal_number(job, total) + (double)service->now -
                                      literal_number(job, NAME("EnteredCurrentStatus"))));
    job_put(service, builder);
}

void job_retire_removed(Service *service, const Ad *job)
{
    if (job_removes_others(job)) {
        store_take(service->store, STORE_JOBS, job_key(job_id(job)).text, job);
        return;
    }
    event_note_removal(service, job);
    queue_retire(service->queue, job);
}

AdBuilder *job_removed(const Service *service, const Ad *job, const char *reason)
{
    AdBuilder *builder = job_in_status(job, JOB_REMOVED, service->now);
    ad_builder_set_string(builder, NAME("RemoveReason"), reason);
    return builder;
}

void job_count(AdBuilder *builder, const Ad *job, const Name *name)
{
    int64_t count = literal_integer(job, name);
    ad_builder_set(builder, name, value_integer(CLAMP(count, 0, G_MAXINT32) + 1));
}

void job_set_memory_usage(AdBuilder *job, int64_t mebibytes)
{
    if (mebibytes <= 0 || mebibytes > G_MAXUINT32)
        return;
    ad_builder_set(job, NAME("MemoryUsage"), value_integer(mebibytes));
    ad_builder_set(job, NAME("ResidentSetSize"), value_integer(mebibytes * 1024));
    ad_builder_set(job, NAME("ImageSize"), value_integer(mebibytes * 1024));
}

bool job_attribute_is_fixed(const Name *name)
{
    const Name *names[] = {NAME("MyType"),
                           NAME("ClusterId"),
                           NAME("ProcId"),
                           NAME("GlobalJobId"),
                           NAME("QDate"),
                           NAME("JobStatus"),
                           NAME("EnteredCurrentStatus"),
                           NAME("JobMaterializePending"),
                           NAME("RemoteHost"),
                           NAME("JobCurrentStartDate"),
                           NAME("AssignedCpus"),
                           NAME("AssignedGPUs")};
    return name_is_among(name, names, G_N_ELEMENTS(names)) || restart_keeps_attribute(name);
}

#define IDENTITY_NAMES                                                                                 \
    {                                                                                                  \
        NAME("Owner"), NAME("User"), NAME("AccountingGroup"), NAME("AcctGroup"), NAME("AcctGroupUser") \
    }

bool job_attribute_is_identity(const Name *name)
{
    const Name *names[] = IDENTITY_NAMES;
    return name_is_among(name, names, G_N_ELEMENTS(names));
}

/* An expression could give one name when checked and another when charged. */
static bool identity_is_literal(const Ad *job, GError **error)
{
    const Name *names[] = IDENTITY_NAMES;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        Value value = ad_literal(job, names[i]);
        bool optional = i >= 2;
        if (!(value.type == VALUE_STRING && value.length > 0) && !(optional && value.type == VALUE_UNDEFINED))
            return REFUSE(error, INVALID, "%s must be a name in double quotes", names[i]->text);
    }
    return true;
}

static bool check_own_name(const Session *session, const Ad *job, const Name *name, const char *domain,
                           GError **error)
{
    const char *given = literal_string(job, name);
    if (given == NULL)
        return true;
    const char *rest = g_str_has_prefix(given, session->user) ? given + strlen(session->user) : NULL;
    if (rest != NULL && (domain != NULL ? *rest == '@' && g_str_equal(rest + 1, domain) : *rest == '\0'))
        return true;
    return REFUSE(error, DENIED, "%s must be your own name, \"%s%s%s\", and not \"%s\"", name->text,
                  session->user, domain != NULL ? "@" : "", domain != NULL ? domain : "", given);
}

static bool may_charge(const Session *session, const Group *group)
{
    const char *const *users = session->settings->group_users->pdata[group->index];
    return users != NULL && (g_strv_contains(users, "*") || g_strv_contains(users, session->user));
}

/* The group's name as configured. */
static const char *check_group(const Session *session, const char *name, GError **error)
{
    const Policy *policy = session->settings->policy;
    const Group *group = group_tree_find(policy->groups, name);
    if (group == NULL && g_str_equal(name, NICE_GROUP))
        return NICE_GROUP;
    if (group == NULL || group->parent == NULL)
        (void)REFUSE(error, DENIED, "this pool has no accounting group \"%s\" (GROUP_NAMES)", name);
    else if (!may_charge(session, group))
        (void)REFUSE(error, DENIED, "%s may not charge jobs to %s (GROUP_USERS_%s)", session->user,
                     group->name, group->name);
    else
        return group->name;
    return NULL;
}

static bool check_account(const Session *session, const Ad **job, GError **error)
{
    const char *account = literal_string(*job, NAME("AccountingGroup"));
    if (account == NULL || g_str_equal(account, session->user))
        return true;
    g_autofree char *suffix = g_strconcat(".", session->user, NULL);
    if (!g_str_has_suffix(account, suffix))
        return REFUSE(error, DENIED,
                      "AccountingGroup must be \"GROUP%s\", with your own name, and not \"%s\"", suffix,
                      account);
    g_autofree char *spelled = g_strndup(account, strlen(account) - strlen(suffix));
    const char *configured = check_group(session, spelled, error);
    if (configured != NULL && !g_str_equal(configured, spelled)) {
        g_autoptr(ConstAd) given = *job;
        g_autofree char *corrected = g_strconcat(configured, suffix, NULL);
        AdBuilder *builder = ad_builder_new(given);
        ad_builder_set_string(builder, NAME("AccountingGroup"), corrected);
        *job = ad_builder_end(builder);
    }
    return configured != NULL;
}

bool job_check_identity(const Session *session, const Ad **job, GError **error)
{
    if (!identity_is_literal(*job, error))
        return false;
    if (session->is_administrator)
        return true;
    const char *group = literal_string(*job, NAME("AcctGroup"));
    return check_own_name(session, *job, NAME("Owner"), NULL, error) &&
           check_own_name(session, *job, NAME("User"), session->settings->domain, error) &&
           check_own_name(session, *job, NAME("AcctGroupUser"), NULL, error) &&
           (group == NULL || check_group(session, group, error) != NULL) &&
           check_account(session, job, error);
}
