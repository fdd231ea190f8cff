/* The table of condor_userprio, which sites' scripts parse by position. */
#pragma once

#include "classad/eval.h"

/* In the order shown. */
typedef enum {
    COLUMN_GROUP_ID = 1 << 0,
    COLUMN_ORDER = 1 << 1,
    COLUMN_SORT_KEY = 1 << 2,
    COLUMN_EFFECTIVE_QUOTA = 1 << 3,
    COLUMN_CONFIG_QUOTA = 1 << 4,
    COLUMN_SURPLUS = 1 << 5,
    COLUMN_SUBTREE_QUOTA = 1 << 6,
    COLUMN_PRIORITY = 1 << 7,
    COLUMN_REAL_PRIORITY = 1 << 8,
    COLUMN_FACTOR = 1 << 9,
    COLUMN_IN_USE = 1 << 10,
    COLUMN_TOTAL_USAGE = 1 << 11,
    COLUMN_FIRST_USAGE = 1 << 12,
    COLUMN_LAST_USAGE = 1 << 13,
    COLUMN_SINCE = 1 << 14,
    COLUMN_REQUESTED = 1 << 15,
    COLUMN_FLOOR = 1 << 16,
    COLUMN_CEILING = 1 << 17,

    COLUMNS_PRIORITY = COLUMN_PRIORITY | COLUMN_REAL_PRIORITY | COLUMN_FACTOR,
    COLUMNS_USE = COLUMN_IN_USE | COLUMN_TOTAL_USAGE,
    COLUMNS_USAGE = COLUMNS_USE | COLUMN_FIRST_USAGE | COLUMN_LAST_USAGE,
    COLUMNS_QUOTA = COLUMN_EFFECTIVE_QUOTA | COLUMN_CONFIG_QUOTA | COLUMN_SURPLUS | COLUMN_SUBTREE_QUOTA |
                    COLUMN_REQUESTED,
    COLUMNS_MOST = COLUMN_CONFIG_QUOTA | COLUMN_SURPLUS | COLUMN_PRIORITY | COLUMN_FACTOR | COLUMNS_USE |
                   COLUMN_SINCE | COLUMN_REQUESTED | COLUMN_FLOOR | COLUMN_CEILING,
    COLUMNS_ALL = COLUMNS_MOST | COLUMNS_QUOTA | COLUMNS_PRIORITY | COLUMNS_USAGE,
} PriorityColumns;

typedef enum {
    ARRANGE_AS_FITS,
    ARRANGE_BY_GROUP,
    ARRANGE_FLAT,
    ARRANGE_GROUPS_FIRST,
} Arrangement;

typedef struct {
    unsigned columns; /* PriorityColumns */
    bool insists_on_quotas;
    Arrangement arrangement;
    int64_t active_from; /* accounts last used earlier are left out; negative for none */
    int64_t now;         /* for ads that have no LastUpdate */
    size_t width;        /* columns are left out to fit this, unless it is 0 */
} PriorityView;

/* Of Accounting ads. Their order breaks ties. */
void priority_table_print(const GPtrArray *accounts, const PriorityView *view);
