/* Group trees that do not share the pool as they seem to. */
#include "tools/config/check/check.h"

#include <string.h>

/* Fractions such as thirds are written rounded. */
static const double ROUNDING = 1e-3;

static char *quota_knob(const Group *group, QuotaKind kind)
{
    return g_strconcat(kind == QUOTA_DYNAMIC ? "GROUP_QUOTA_DYNAMIC_" : "GROUP_QUOTA_", group->name, NULL);
}

static void check_parents(ConfigCheck *check)
{
    g_auto(GStrv) names = NULL;
    config_get_list(check->config, "GROUP_NAMES", &names, NULL);
    for (char **name = names; name != NULL && *name != NULL; name++) {
        const char *dot = strrchr(*name, '.');
        if (dot == NULL || group_tree_find(check->groups, *name) != NULL)
            continue;
        g_autofree char *remedy =
            g_strdup_printf("List %.*s, and each group above it, in GROUP_NAMES.", (int)(dot - *name), *name);
        check_report(check, (Finding){SEVERITY_WARNING, "no-parent", "GROUP_NAMES", remedy},
                     "group %s has no parent, and is ignored", *name);
    }
}

static void check_quota(ConfigCheck *check, const Group *group)
{
    g_autofree char *fixed = quota_knob(group, QUOTA_STATIC);
    g_autofree char *dynamic = quota_knob(group, QUOTA_DYNAMIC);
    g_autofree char *fraction = NULL;
    config_get_string(check->config, dynamic, &fraction, NULL);
    if (group->quota_kind == QUOTA_UNSET) {
        g_autofree char *remedy = g_strdup_printf("Set %s or %s.", dynamic, fixed);
        check_report(check, (Finding){SEVERITY_WARNING, "no-quota", "GROUP_NAMES", remedy},
                     "group %s has no quota%s, and so %s", group->name,
                     group->child_count > 0 ? " for itself or its subgroups" : "",
                     group->accepts_surplus || group->autoregroup ? "gets only what others leave"
                                                                  : "runs no jobs");
    } else if (group->quota_kind == QUOTA_STATIC && fraction != NULL) {
        check_report(check, (Finding){SEVERITY_WARNING, "two-quotas", dynamic, "Remove one of the two."},
                     "%s is overridden by %s", dynamic, fixed);
    }
}

/* The children's quotas of one kind. *last is the knob of the last that has one. */
static double sum_quotas(const GroupTree *tree, const Group *parent, QuotaKind kind, char **last)
{
    double sum = 0;
    for (uint32_t i = 0; i < parent->child_count; i++) {
        const Group *child = &tree->groups[parent->first_child + i];
        if (child->quota_kind != kind)
            continue;
        sum += child->configured;
        g_free(*last);
        *last = quota_knob(child, kind);
    }
    return sum;
}

static void check_siblings(ConfigCheck *check, const Group *parent)
{
    g_autofree char *knob = NULL;
    double fractions = sum_quotas(check->groups, parent, QUOTA_DYNAMIC, &knob);
    if (fractions > 1 + ROUNDING)
        check_report(check,
                     (Finding){SEVERITY_WARNING, "quota-sum", knob,
                               "Write each as a fraction of its parent's quota, with a sum of at most 1."},
                     "the dynamic quotas under %s sum to %g, so each is scaled down",
                     parent->parent ? parent->name : "the root", fractions);
    double weight = sum_quotas(check->groups, parent, QUOTA_STATIC, &knob);
    if (parent->parent != NULL && parent->quota_kind == QUOTA_STATIC &&
        weight > parent->configured + ROUNDING)
        check_report(check,
                     (Finding){SEVERITY_NOTE, "quota-sum", knob,
                               "Raise the parent's quota, if all of them should hold at once."},
                     "the static quotas under %s sum to %g, above its own %g", parent->name, weight,
                     parent->configured);
}

static void check_surplus(ConfigCheck *check)
{
    const Group *surplus = NULL;
    const Group *regrouped = NULL;
    for (uint32_t i = check->groups->count - 1; i > 0; i--) {
        const Group *group = &check->groups->groups[i];
        surplus = group->accepts_surplus ? group : surplus;
        regrouped = group->autoregroup ? group : regrouped;
    }
    if (surplus == NULL || regrouped == NULL)
        return;
    g_autofree char *own = g_strconcat("GROUP_AUTOREGROUP_", regrouped->name, NULL);
    check_report(
        check,
        (Finding){SEVERITY_WARNING, "surplus-and-autoregroup",
                  config_is_set(check->config, own) ? own : "GROUP_AUTOREGROUP",
                  "Keep GROUP_ACCEPT_SURPLUS to share spare quota by group, or GROUP_AUTOREGROUP to "
                  "share it by user."},
        "group %s accepts surplus and group %s autoregroups, so spare quota is handed out in two ways",
        surplus->name, regrouped->name);
}

void check_groups(ConfigCheck *check)
{
    g_autoptr(GPtrArray) ignored = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    check->groups = group_tree_new(check->config, ignored, &error);
    if (check->groups == NULL) {
        check_report_error(check, (Finding){SEVERITY_ERROR, "bad-value", "GROUP_NAMES", "Correct the value."},
                           error);
        return;
    }
    check_parents(check);
    for (uint32_t i = 0; i < check->groups->count; i++) {
        if (i > 0)
            check_quota(check, &check->groups->groups[i]);
        check_siblings(check, &check->groups->groups[i]);
    }
    check_surplus(check);
}
