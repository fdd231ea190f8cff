/* Makes ads from runs of attributes, and stores each as a delta on a similar recent ad where that pays.
 * The order of the attributes makes no difference. Values are compared as pointers. */
#pragma once

#include "classad/ad.h"

/* An attribute's place in the ad being put together, whatever its spelling. */
typedef struct {
    const Expr *value; /* NULL if the ad lacks it */
    const Name *name;  /* as last spelled */
    uint64_t mark;
} Field;

typedef struct {
    const Name *name;
    Field *field;
} Spelling;

/* The fields that have a value. There is always room for all fields. */
typedef struct {
    Field **fields;
    size_t count;
} Draft;

typedef struct Assembler Assembler;

/* The assembler keeps the draft, which starts as zeroes, and frees what is in it. */
Assembler *assembler_new(Draft *draft);
void assembler_free(Assembler *assembler);

/* Valid as long as the assembler. */
Spelling assembler_spelling(Assembler *assembler, const char *text, size_t length);

/* The value is borrowed until the draft is emptied. The last value of a name wins. */
static inline void draft_set(Draft *draft, Spelling spelling, const Expr *value)
{
    if (spelling.field->value == NULL)
        draft->fields[draft->count++] = spelling.field;
    spelling.field->value = value;
    spelling.field->name = spelling.name;
}

void draft_empty(Draft *draft);

/* Empties the draft. */
const Ad *assembler_finish(Assembler *assembler);

/* Roughly the memory of its tables, which only grow. */
size_t assembler_bytes(const Assembler *assembler);
