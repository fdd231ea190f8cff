#include "negotiator/policy/groups.h"

#include "config/range.h"
#include "config/suggest.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_GROUP_DEPTH = 64
};

static uint32_t depth_of(const char *name)
{
    uint32_t depth = 1;
    for (; *name != '\0'; name++)
        depth += *name == '.';
    return depth;
}

/* Puts parents before children, and siblings side by side. */
static int compare_names(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    uint32_t depth_a = depth_of(a), depth_b = depth_of(b);
    if (depth_a != depth_b)
        return depth_a < depth_b ? -1 : 1;
    int order = g_ascii_strcasecmp(a, b);
    return order != 0 ? order : strcmp(a, b);
}

const Group *group_tree_find(const GroupTree *tree, const char *name)
{
    g_autofree char *key = g_ascii_strdown(name, -1);
    return g_hash_table_lookup(tree->by_name, key);
}

/* Takes the last dotted part off a path. False if there is only one. */
static bool shorten(char *path)
{
    char *dot = strrchr(path, '.');
    if (dot != NULL)
        *dot = '\0';
    return dot != NULL;
}

const Group *group_of_submitter(const GroupTree *tree, const char *submitter)
{
    if (tree->count == 1)
        return tree->groups;
    const char *at = strrchr(submitter, '@');
    g_autofree char *path = g_ascii_strdown(submitter, at != NULL ? at - submitter : -1);
    while (shorten(path)) {
        const Group *group = g_hash_table_lookup(tree->by_name, path);
        if (group != NULL)
            return group;
    }
    return tree->groups;
}

bool group_is_within(const Group *group, const Group *ancestor)
{
    while (group->depth > ancestor->depth)
        group = group->parent;
    return group == ancestor;
}

static bool get_amount(const Config *config, const char *prefix, const Group *group, double *value,
                       GError **error)
{
    g_autofree char *knob = g_strconcat(prefix, group->name, NULL);
    return config_get_at_least(config, knob, 0, value, error);
}

static bool get_switch(const Config *config, const char *prefix, const Group *group, bool *value,
                       GError **error)
{
    g_autofree char *knob = g_strconcat(prefix, group->name, NULL);
    return config_get_boolean(config, knob, value, error);
}

static bool configure_group(Group *group, const Config *config, GError **error)
{
    double fixed = -1, fraction = -1;
    if (!get_amount(config, "GROUP_QUOTA_", group, &fixed, error) ||
        !get_amount(config, "GROUP_QUOTA_DYNAMIC_", group, &fraction, error))
        return false;
    if (fixed >= 0 || fraction >= 0) {
        group->quota_kind = fixed >= 0 ? QUOTA_STATIC : QUOTA_DYNAMIC;
        group->configured = fixed >= 0 ? fixed : fraction;
    }
    return get_amount(config, "GROUP_PRIO_FACTOR_", group, &group->priority_factor, error) &&
           get_switch(config, "GROUP_ACCEPT_SURPLUS_", group, &group->accepts_surplus, error) &&
           get_switch(config, "GROUP_AUTOREGROUP_", group, &group->autoregroup, error);
}

static Group *add_group(GroupTree *tree, const char *name, const Group *parent, const Group *defaults)
{
    Group *group = &tree->groups[tree->count];
    *group = *defaults;
    group->name = g_strdup(name);
    group->index = tree->count++;
    group->parent = parent;
    if (parent != NULL) {
        Group *above = &tree->groups[parent->index];
        group->depth = parent->depth + 1;
        if (above->child_count++ == 0)
            above->first_child = group->index;
    }
    g_hash_table_insert(tree->by_name, g_ascii_strdown(name, -1), group);
    return group;
}

GroupTree *group_tree_new(const Config *config, GPtrArray *warnings, GError **error)
{
    g_auto(GStrv) names = NULL;
    Group defaults = {0};
    if (!config_get_list(config, "GROUP_NAMES", &names, error) ||
        !config_get_boolean(config, "GROUP_ACCEPT_SURPLUS", &defaults.accepts_surplus, error) ||
        !config_get_boolean(config, "GROUP_AUTOREGROUP", &defaults.autoregroup, error))
        return NULL;
    guint count = names != NULL ? g_strv_length(names) : 0;
    if (count > 0)
        qsort(names, count, sizeof *names, compare_names);

    g_autoptr(GroupTree) tree = g_new0(GroupTree, 1);
    tree->groups = g_new(Group, count + 1);
    tree->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    tree->any_surplus = defaults.accepts_surplus;
    const Group *root = add_group(tree, ROOT_GROUP_NAME, NULL, &(Group){.accepts_surplus = true});

    g_autofree char *origin = config_origin(config, "GROUP_NAMES");
    for (guint i = 0; i < count; i++) {
        if (group_tree_find(tree, names[i]) != NULL)
            continue;
        g_autofree char *path = g_strdup(names[i]);
        const Group *parent = shorten(path) ? group_tree_find(tree, path) : root;
        if (parent == NULL) {
            g_ptr_array_add(warnings, g_strdup_printf("%s: group %s is ignored, because GROUP_NAMES lacks %s",
                                                      origin, names[i], path));
            continue;
        }
        if (parent->depth == MAX_GROUP_DEPTH) {
            g_set_error(error, CONFIG_ERROR, CONFIG_ERROR_LIMIT, "%s: groups nest more than %d deep", origin,
                        MAX_GROUP_DEPTH);
            return NULL;
        }
        Group *group = add_group(tree, names[i], parent, &defaults);
        if (!configure_group(group, config, error))
            return NULL;
        tree->any_surplus |= group->accepts_surplus;
        tree->groups[0].autoregroup |= group->autoregroup;
    }
    return g_steal_pointer(&tree);
}

void group_tree_free(GroupTree *tree)
{
    if (tree == NULL)
        return;
    for (uint32_t i = 0; i < tree->count; i++)
        g_free(tree->groups[i].name);
    g_free(tree->groups);
    g_hash_table_unref(tree->by_name);
    g_free(tree);
}

char *group_tree_hint(const GroupTree *tree, const char *typed)
{
    Suggestion suggestion = {.typed = typed};
    for (uint32_t i = 1; i < tree->count; i++)
        suggestion_offer(&suggestion, tree->groups[i].name);
    return suggestion_hint(&suggestion);
}
