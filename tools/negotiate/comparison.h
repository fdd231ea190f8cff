/* What differs between two configurations' cycles on one snapshot. */
#pragma once

#include "negotiator/result/result.h"

enum {
    SIDES = 2,
};

/* A submitter or a group. Its usage is NAN on a side that lacks it. */
typedef struct {
    const char *name;
    double usage[SIDES];
    uint32_t started[SIDES];
} ComparedUsage;

/* A job and its slots. A OnePerMachine job may have several. */
typedef struct {
    const Job *job;
    const char *submitter;
    GString *slots[SIDES];
} ComparedJob;

/* Rows in the order in which they were first asked for. */
typedef struct {
    GPtrArray *rows;
    GHashTable *by_key;
} KeyedRows;

typedef struct {
    KeyedRows submitters, groups; /* of ComparedUsage, the largest gain first */
    KeyedRows jobs;               /* of ComparedJob: all that start on either side */
} CycleComparison;

/* What a group's usage counts. The root's, and the jobs started, are always the group's own. */
typedef enum {
    GROUP_ALONE,
    GROUP_WITH_SUBGROUPS,
} GroupExtent;

/* It borrows from the results. */
CycleComparison compare_cycles(const CycleResult *result, const CycleResult *other, GroupExtent extent);
void comparison_clear(CycleComparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CycleComparison, comparison_clear)

/* The slot weight that it gains on the second side. */
double compared_usage_change(const ComparedUsage *compared);

static inline bool compared_job_differs(const ComparedJob *row)
{
    return !g_string_equal(row->slots[0], row->slots[1]);
}

static inline const char *compared_job_slots_or(const ComparedJob *row, int side, const char *none)
{
    return row->slots[side]->len > 0 ? row->slots[side]->str : none;
}
