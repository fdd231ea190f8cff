/* The fields of a what-if: what the configuration has, what was typed, and the lines that would set that.
 *
 * Each line is one known knob and a value that was parsed and has no macro. So a what-if can name no file,
 * command or environment variable, and can read no other knob. */
#pragma once

#include "tools/web/page.h"

typedef struct {
    const char *key;     /* in the query */
    const char *present; /* as the configuration has it */
    const char *typed;   /* the same, if the query has none */
    const char *fault;   /* or NULL */
    size_t fault_at;     /* in `typed` */
} Field;

typedef struct {
    const Group *group;
    Field quota, surplus;
} GroupFields;

enum {
    EXPRESSION_FIELDS = 4
};

typedef struct {
    Field expressions[EXPRESSION_FIELDS];
    GArray *groups;     /* of GroupFields, but for the root */
    GPtrArray *lines;   /* of const char *, NULL-terminated */
    GPtrArray *unknown; /* of const char *: a warning for each other key of the query */
    guint faults;
} WhatIfForm;

/* Whether the query has anything to try. */
bool what_if_is_asked(const Page *page);

/* Its texts are the page's. */
WhatIfForm *what_if_form_read(Page *page);
void what_if_form_free(WhatIfForm *form);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WhatIfForm, what_if_form_free)

static inline bool field_is_changed(const Field *field)
{
    return !g_str_equal(field->typed, field->present);
}
