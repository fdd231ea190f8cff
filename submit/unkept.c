#include "submit/unkept.h"

const char *const POLICY_ATTRIBUTES[] = {
    "PeriodicHold", "PeriodicRelease", "PeriodicRemove",  "PeriodicVacate",
    "OnExitHold",   "OnExitRemove",    "LeaveJobInQueue", NULL};

/* docs/job-policy.md lists these. */
static const char UNKEPT[] =
    "^((Disk|Cpus|GPUs|GPUsAverage|GPUsMemory)Usage(_RAW)?|ProportionalSetSizeKb|Bytes(Sent|Recvd)"
    "|Block(Read|Write)(s|Kbytes)|(Cpus|Memory|Disk|GPUs)Provisioned|MachineAttr.+[0-9]|MATCH_.+"
    "|Committed(Slot|Suspension)?Time|Cumulative(SlotTime|Remote(User|Sys)Cpu)|Activation.*Duration"
    "|JobCurrent(Start|Finish)Transfer(In|Out)putDate|Transfer(In|Out)(Started|Finished)"
    "|LastJobStatus|JobLastStartDate|LastRemoteWallClockTime|LastRejMatch(Time|Reason)|ExitReason"
    "|NumShadowExceptions|NumJobReconnects|NumVacatesByReason|VacateReason(Sub)?Code|ServerTime)$";

static bool is_unkept(const Name *name)
{
    static GRegex *pattern;
    if (g_once_init_enter(&pattern))
        g_once_init_leave(&pattern, g_regex_new(UNKEPT, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL));
    return g_regex_match(pattern, name->text, 0, NULL);
}

char *unkept_warning(const Expr *expr, const Ad *job)
{
    if (expr == NULL || expr_kind(expr) == EXPR_LITERAL)
        return NULL;
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_ptr_array_add(nodes, (void *)expr);
    for (guint next = 0; next < nodes->len; next++) {
        const Expr *node = nodes->pdata[next];
        for (size_t i = 0; i < expr_child_count(node); i++)
            g_ptr_array_add(nodes, (void *)expr_child(node, i));
        const Name *name = expr_own_attribute(node);
        if (name == NULL || !g_hash_table_add(seen, (void *)name->key))
            continue;
        if (is_unkept(name))
            g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", name->text);
        else if (job != NULL && ad_lookup(job, name) != NULL)
            g_ptr_array_add(nodes, (void *)ad_lookup(job, name));
    }
    return names->len > 0 ? g_strdup_printf("reads %s, which a Haggle pool does not keep", names->str) : NULL;
}
