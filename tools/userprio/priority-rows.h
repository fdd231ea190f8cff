/* Which accounts the table of priorities shows, in what order, and with which columns. */
#pragma once

#include "tools/userprio/priority-table.h"

typedef struct {
    const Ad *ad;
    const char *name, *group; /* a user's group, or a group's parent */
    bool is_group;
    bool active;
    guint position; /* among the ads */
    int group_id;   /* 0 for the root; from 1 by name, once some user is in a group; otherwise negative */
    double order;   /* of its group among the others; NaN if groups are not numbered */
    double priority, usage;
} PriorityRow;

typedef struct {
    Evaluator *evaluator;
    GArray *rows; /* of PriorityRow: all accounts, in order */
    unsigned columns;
    bool nested, hides_groups, hides_users;
    bool has_groups;     /* other than the root, among the active accounts */
    const char *surplus; /* the pool's policy, as shown */
    int64_t updated;
} PriorityRows;

void priority_rows_init(PriorityRows *rows, const GPtrArray *accounts, const PriorityView *view);
void priority_rows_clear(PriorityRows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PriorityRows, priority_rows_clear)

/* A group's SurplusPolicy, as shown; NULL if it has none. */
const char *priority_row_surplus(const PriorityRows *rows, const PriorityRow *row);
