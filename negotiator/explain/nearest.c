#include "negotiator/explain/nearest.h"

#include "config/suggest.h"
#include "negotiator/pool/clauses.h"

#include <math.h>

/* How surely an operand is the slot's side of a comparison. Both sides may read both ads. */
static int slot_likeness(const Expr *operand, const Ad *owner, bool owner_is_slot)
{
    bool of_other = false;
    if (clause_attribute(operand, owner, &of_other) != NULL && of_other)
        return owner_is_slot ? -2 : 2;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    clause_other_names(operand, owner, names);
    return names->len == 0 ? 0 : owner_is_slot ? -1 : 1;
}

void nearest_begin(NearestSearch *search, Clause *clause, const Ad *owner)
{
    *search = (NearestSearch){.best = &clause->nearest};
    if (expr_kind(clause->expr) != EXPR_BINARY)
        return;
    Operator op = expr_operator(clause->expr);
    bool less = op == OP_LESS || op == OP_LESS_OR_EQUAL,
         greater = op == OP_GREATER || op == OP_GREATER_OR_EQUAL;
    if (!less && !greater && op != OP_EQUAL && op != OP_IS)
        return;
    const Expr *left = expr_child(clause->expr, 0), *right = expr_child(clause->expr, 1);
    bool of_slot = clause->side == CLAUSE_SLOT;
    int leaning = clause->side == CLAUSE_RESOURCE
                      ? -1
                      : slot_likeness(left, owner, of_slot) - slot_likeness(right, owner, of_slot);
    if (leaning == 0)
        return;
    clause->nearest.offered = without_parentheses(leaning > 0 ? left : right);
    search->wanted = leaning > 0 ? right : left;
    if (less || greater)
        clause->nearest.nearness = greater == (leaning > 0) ? NEAREST_LARGEST : NEAREST_SMALLEST;
    else
        clause->nearest.nearness = NEAREST_CLOSEST;
}

/* Lower is nearer. NAN if the two do not compare. */
static double distance_between(Nearness nearness, Value offered, Value wanted)
{
    if (nearness == NEAREST_CLOSEST && offered.type == VALUE_STRING && wanted.type == VALUE_STRING) {
        Suggestion suggestion = {.typed = wanted.string};
        suggestion_offer(&suggestion, offered.string);
        return suggestion.nearest != NULL ? (double)suggestion.distance : INFINITY;
    }
    double have = 0, want = 0;
    if (offered.type == VALUE_BOOLEAN || !value_to_number(offered, &have) || !value_to_number(wanted, &want))
        return NAN;
    return nearness == NEAREST_CLOSEST ? fabs(have - want) : nearness == NEAREST_LARGEST ? -have : have;
}

void nearest_offer(NearestSearch *search, uint32_t slot, uint32_t failures, Value offered, Value wanted)
{
    Nearest *best = search->best;
    double distance = distance_between(best->nearness, offered, wanted);
    if (isnan(distance))
        return;
    if (best->utmost == NULL || distance < search->least_distance) {
        expr_unref(best->utmost);
        best->utmost = expr_from_value(offered);
        search->least_distance = distance;
    }
    if (best->value == NULL || failures < best->failures ||
        (failures == best->failures && distance < search->distance)) {
        expr_unref(best->value);
        expr_unref(best->wanted);
        best->value = expr_from_value(offered);
        best->wanted = expr_from_value(wanted);
        best->slot = slot;
        best->failures = failures;
        search->distance = distance;
    }
}
