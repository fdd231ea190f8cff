/* The accounting groups of GROUP_NAMES, as configured. */
#pragma once

#include "config/config.h"

#define ROOT_GROUP_NAME "<none>"

typedef enum {
    QUOTA_UNSET,
    QUOTA_STATIC,
    QUOTA_DYNAMIC,
} QuotaKind;

typedef struct Group Group;
struct Group {
    char *name;
    uint32_t index; /* its place in the tree's array */
    uint32_t depth;
    const Group *parent; /* NULL for the root */
    /* Siblings are neighbours in the array. */
    uint32_t first_child, child_count;
    QuotaKind quota_kind;
    double configured; /* a weight if static, a fraction if dynamic */
    bool accepts_surplus;
    bool autoregroup;       /* of the root: whether any group has it */
    double priority_factor; /* 0 if unset */
};

typedef struct {
    Group *groups;  /* the root, then shallowest first */
    uint32_t count; /* 1 without GROUP_NAMES */
    bool any_surplus;
    GHashTable *by_name; /* private */
} GroupTree;

/* Adds a line to `warnings` for each group that it ignores. */
GroupTree *group_tree_new(const Config *config, GPtrArray *warnings, GError **error);
void group_tree_free(GroupTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GroupTree, group_tree_free)

/* In any letter case; NULL if there is none. */
const Group *group_tree_find(const GroupTree *tree, const char *name);
/* The group that a submitter is charged to, which is the root if no other. */
const Group *group_of_submitter(const GroupTree *tree, const char *submitter);
/* Whether `group` is `ancestor` or lies below it. */
bool group_is_within(const Group *group, const Group *ancestor);
/* As suggestion_hint() gives it, for a name that is no group's. The caller frees it. */
char *group_tree_hint(const GroupTree *tree, const char *typed);
