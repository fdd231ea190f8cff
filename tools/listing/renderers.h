/* The functions that a print format names after PRINTAS. */
#pragma once

#include "classad/eval.h"

typedef struct {
    const char *name;
    /* Appends nothing if the value does not suit it. */
    void (*render)(GString *out, Value value);
    const char *source; /* an expression to take in place of the column's own; or NULL */
} Renderer;

/* NULL if there is none. */
const Renderer *renderer_named(const char *name);
