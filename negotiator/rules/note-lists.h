/* Lists of literals in a rule's note. A note may come from a user's file, so anything may be in their place.
 */
#pragma once

#include "classad/ad.h"

/* NULL unless there is a note, and it has such a list. */
static inline const Expr *note_list(const Ad *note, const Name *name)
{
    const Expr *list = note != NULL ? ad_lookup(note, name) : NULL;
    return list != NULL && expr_kind(list) == EXPR_LIST ? list : NULL;
}

static inline size_t list_length(const Expr *list)
{
    return list != NULL ? expr_child_count(list) : 0;
}

static inline Value list_literal(const Expr *list, size_t index)
{
    const Expr *item = expr_child(list, index);
    return expr_kind(item) == EXPR_LITERAL ? expr_literal(item) : VALUE_OF_UNDEFINED;
}

/* 0 unless it is a positive integer. */
static inline int64_t list_integer(const Expr *list, size_t index)
{
    Value value = list_literal(list, index);
    return value.type == VALUE_INTEGER && value.integer > 0 ? value.integer : 0;
}

/* Takes over the expressions, and leaves the array empty. */
static inline void note_take_list(AdBuilder *note, const Name *name, GPtrArray *items)
{
    ad_builder_take(note, name, expr_new_list((const Expr *const *)items->pdata, items->len));
    g_ptr_array_set_size(items, 0);
}
