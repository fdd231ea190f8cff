/* Makes ads from runs of attributes, and stores each as a delta on a similar recent ad where that pays.
 * The order of the attributes makes no difference. Values are compared as pointers. */
#pragma once

#include "classad/ad.h"

/* An attribute's place in the ad being put together, whatever its spelling. */
typedef struct {
    const Expr *value; /* NULL if the ad lacks it */
    const Name *name;  /* as last spelled */
    uint64_t mark;
    bool identifies; /* two values of it mean two ads */
} AdField;

typedef struct {
    const Name *name;
    AdField *field;
} Spelling;

/* The ad being put together. Most ads have the attributes of the one before, in its order, so the draft
 * starts as that ad and notes only what changes. There is always room in its lists for all fields. */
typedef struct {
    AdField **fields; /* those with a value, in the order in which they were set */
    size_t count;
    size_t inherited;  /* how many the last ad left, or 0 once this one departs from its order */
    AdField **touched; /* those with another value than in the last ad, until then */
    size_t touched_count;
    const Name *conflict; /* of an identifying field that was given another value */
} AdDraft;

typedef struct Assembler Assembler;

/* The assembler keeps the draft, which starts as zeroes, and frees what is in it. */
Assembler *assembler_new(AdDraft *draft);
void assembler_free(Assembler *assembler);

/* Valid as long as the assembler. */
Spelling assembler_spelling(Assembler *assembler, const char *text, size_t length);

/* Forgets what the last ad left and this one has not set. */
void draft_depart(AdDraft *draft);

/* The value is borrowed until the ad is finished or dropped. The last value of a name wins. */
static inline void draft_set(AdDraft *draft, Spelling spelling, const Expr *value)
{
    AdField *field = spelling.field;
    if (draft->count < draft->inherited && draft->fields[draft->count] == field &&
        field->name == spelling.name) {
        draft->count++;
        if (field->value != value) {
            field->value = value;
            draft->touched[draft->touched_count++] = field;
        }
        return;
    }
    if (draft->inherited > 0)
        draft_depart(draft);
    if (field->value == NULL)
        draft->fields[draft->count++] = field;
    else if (field->identifies && field->value != value)
        draft->conflict = spelling.name;
    field->value = value;
    field->name = spelling.name;
}

void draft_drop(AdDraft *draft);

/* Leaves the draft ready for the next ad. */
const Ad *assembler_finish(Assembler *assembler);

/* Roughly the memory of its tables, which only grow. */
size_t assembler_bytes(const Assembler *assembler);
