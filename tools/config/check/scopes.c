/* Attributes that a knob looks for where they are not, as with MY and TARGET the wrong way round. In the
 * negotiator's knobs MY is the slot and TARGET the job. */
#include "tools/config/check/check.h"

typedef enum {
    SIDE_SLOT,
    SIDE_JOB,
} KnobSide;

/* What HTCondor gives each side, so that the check works with no ads. */
static const char *const usual_attributes[] = {
    [SIDE_SLOT] =
        "AccountingGroup Activity Arch ClusterId ConcurrencyLimits Cpus CurrentRank Disk DynamicSlot "
        "EnteredCurrentActivity EnteredCurrentState GPUs ImageSize JobStart JobUniverse KeyboardIdle "
        "KFlops LastHeardFrom LoadAvg Machine Memory Mips Name NiceUser Offline OpSys "
        "PartitionableSlot Rank RemoteGroup RemoteGroupQuota RemoteGroupResourcesInUse "
        "RemoteNegotiatingGroup RemoteOwner RemoteUser RemoteUserFloor RemoteUserPrio "
        "RemoteUserResourcesInUse "
        "ScarcityPrice SlotID SlotType SlotWeight State TotalCpus TotalGPUs TotalJobRuntime TotalLoadAvg "
        "TotalMemory TotalSlotCpus TotalSlotMemory",
    [SIDE_JOB] =
        "AccountingGroup AcctGroup ClusterId ConcurrencyLimits ImageSize JobPrio JobUniverse NiceUser "
        "Owner ProcId QDate Rank RequestCpus RequestDisk RequestGPUs RequestMemory "
        "SubmitterAutoregroup SubmitterGroup SubmitterGroupQuota SubmitterGroupResourcesInUse "
        "SubmitterNegotiatingGroup SubmitterUserPrio SubmitterUserResourcesInUse SubmittorPrio User",
};

static const GPtrArray *ads_of(const ConfigCheck *check, KnobSide side)
{
    return side == SIDE_SLOT ? check->slots : check->jobs;
}

static bool is_usual(KnobSide side, const Name *name)
{
    g_auto(GStrv) usual = macro_split_list(usual_attributes[side]);
    for (char **attribute = usual; *attribute != NULL; attribute++)
        if (macro_name_equal(*attribute, name->text))
            return true;
    return false;
}

static bool any_ad_has(const GPtrArray *ads, const Name *name)
{
    for (guint i = 0; i < ads->len; i++)
        if (ad_lookup(ads->pdata[i], name) != NULL)
            return true;
    return false;
}

/* The other side's ads are evidence only if this side's are here to compare. */
static bool belongs_to_other(const ConfigCheck *check, KnobSide side, const Name *name)
{
    KnobSide other = side == SIDE_SLOT ? SIDE_JOB : SIDE_SLOT;
    return !is_usual(side, name) && !any_ad_has(ads_of(check, side), name) &&
           (is_usual(other, name) ||
            (ads_of(check, side)->len > 0 && any_ad_has(ads_of(check, other), name)));
}

/* Whether the expression is MY.name or TARGET.name. */
static bool is_scoped(const Expr *expr, KnobSide *side)
{
    if (expr_kind(expr) != EXPR_SELECT || expr_kind(expr_child(expr, 0)) != EXPR_REFERENCE)
        return false;
    ScopeName scope = name_scope(expr_name(expr_child(expr, 0)));
    *side = scope == SCOPE_NAME_MY ? SIDE_SLOT : SIDE_JOB;
    return scope == SCOPE_NAME_MY || scope == SCOPE_NAME_TARGET;
}

bool check_needs_job(const ConfigCheck *check, const Expr *expr)
{
    KnobSide side = SIDE_SLOT;
    if (is_scoped(expr, &side))
        return (side == SIDE_JOB) != belongs_to_other(check, side, expr_name(expr));
    if (expr_kind(expr) == EXPR_REFERENCE)
        return belongs_to_other(check, SIDE_SLOT, expr_name(expr));
    for (size_t i = 0; i < expr_child_count(expr); i++)
        if (check_needs_job(check, expr_child(expr, i)))
            return true;
    return false;
}

static void check_references(ConfigCheck *check, const char *knob, const Expr *expr, GHashTable *seen)
{
    KnobSide side = SIDE_SLOT;
    if (!is_scoped(expr, &side)) {
        for (size_t i = 0; i < expr_child_count(expr); i++)
            check_references(check, knob, expr_child(expr, i), seen);
        return;
    }
    const char *name = expr_name(expr)->text;
    bool is_my = side == SIDE_SLOT;
    char *reference = g_strconcat(is_my ? "MY." : "TARGET.", name, NULL);
    if (!g_hash_table_add(seen, reference) || !belongs_to_other(check, side, expr_name(expr)))
        return;
    g_autofree char *remedy = g_strdup_printf("Write %s.%s: here MY is the slot and TARGET is the job.",
                                              is_my ? "TARGET" : "MY", name);
    check_report(check, (Finding){SEVERITY_WARNING, "scopes-exchanged", knob, remedy},
                 "%s reads %s, but %s is an attribute of %s", knob, reference, name,
                 is_my ? "jobs" : "slots");
}

void check_scopes_of(ConfigCheck *check, const char *knob)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(macro_name_hash, macro_name_equal, g_free, NULL);
    g_autoptr(ConstExpr) expr = check_own_expr(check, knob);
    if (expr != NULL)
        check_references(check, knob, expr, seen);
}

static const Name *find_unknown(const ConfigCheck *check, const Expr *expr)
{
    KnobSide side = SIDE_SLOT;
    if (is_scoped(expr, &side) || expr_kind(expr) == EXPR_REFERENCE) {
        const Name *name = expr_name(expr);
        bool is_known = name_scope(name) != SCOPE_NAME_NONE || name_equal(name, NAME("CurrentTime")) ||
                        is_usual(SIDE_SLOT, name) || is_usual(SIDE_JOB, name) ||
                        any_ad_has(check->slots, name) || any_ad_has(check->jobs, name);
        return is_known ? NULL : name;
    }
    const Name *unknown = NULL;
    for (size_t i = 0; unknown == NULL && i < expr_child_count(expr); i++)
        unknown = find_unknown(check, expr_child(expr, i));
    return unknown;
}

void check_attributes_exist(ConfigCheck *check, const char *knob)
{
    g_autoptr(ConstExpr) expr = check_own_expr(check, knob);
    const Name *unknown = expr != NULL ? find_unknown(check, expr) : NULL;
    if (unknown != NULL)
        check_report(check, (Finding){SEVERITY_WARNING, "unknown-attribute", knob, "Check its spelling."},
                     "%s reads %s, which no slot or job has now", knob, unknown->text);
}

void check_scopes(ConfigCheck *check)
{
    static const char *const knobs[] = {"NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK",
                                        "PREEMPTION_RANK", "PREEMPTION_REQUIREMENTS"};
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++)
        check_scopes_of(check, knobs[i]);
}
