/* The queue statement: how many jobs, and for which items. */
#pragma once

#include "config/macros.h"

typedef struct {
    size_t repeats;
    GStrv variables;           /* empty if there are no items */
    GPtrArray *items;          /* of char *; one empty item if the statement lists none */
    size_t first, end, stride; /* the slice of them */
    bool commas_only;          /* between an item's fields */
} QueueStatement;

/* What follows `queue` if the line is that statement, else NULL. */
const char *queue_arguments(const char *line);

/* The arguments are expanded already. A list in parentheses may go on in `input`, which may be NULL. */
bool queue_parse(QueueStatement *queue, const char *arguments, MacroInput *input, GError **error);
void queue_clear(QueueStatement *queue);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(QueueStatement, queue_clear)

/* Defines the variables from an item's fields. */
void queue_bind(const QueueStatement *queue, size_t row, Macros *macros, MacroOrigin origin);
