/* The tables of condor_status. The slots come in the order in which to show them. */
#pragma once

#include "classad/eval.h"

typedef enum {
    SLOT_VIEW_SLOTS,
    SLOT_VIEW_CLAIMS,
    SLOT_VIEW_STATES,
    SLOT_VIEW_MACHINES,
} SlotView;

/* The attributes that the tables read, with spaces between. */
extern const char slot_table_attributes[];

void slot_tables_print(const GPtrArray *slots, SlotView view, bool totals_only, int64_t now);
