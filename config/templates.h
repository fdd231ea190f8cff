/* What `use CATEGORY : NAME` stands for: Haggle's named policies, and those of HTCondor's templates that
 * bear on negotiation or security, cut down to the knobs that do. */
#pragma once

#include "config/suggest.h"

#include <stdbool.h>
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

/* Whether HTCondor 25 has the template. Its daemons refuse a configuration that uses any other. */
bool template_is_htcondors(const char *category, const char *name);
/* Whether it is one of those and sets policy for a schedd, a startd or a starter. */
bool template_has_daemon_policy(const char *category, const char *name);
/* Offers the names of HTCondor's templates of the category, and those of Haggle's own if asked. */
void template_suggest(Suggestion *suggestion, const char *category, bool with_own);
