/* What `use CATEGORY : NAME` stands for: Haggle's named policies, and those of HTCondor's templates that
 * bear on negotiation or security, cut down to the knobs that do. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *category;
    const char *name;
    const char *help; /* Haggle's own have one line */
    const char *text; /* $(1) is the first argument, and $(1+) all of them */
} Template;

const Template *template_table(size_t *count);
/* NULL if there is none. */
const Template *template_find(const char *category, const char *name);
