/* The structure of Requirements: its clauses, and which ad each part of one reads. */
#pragma once

#include "negotiator/pool/references.h"

/* Replaces the array's contents with the conjuncts of the ad's Requirements, borrowed. A conjunct that only
 * names another attribute of the ad, as START does, is opened up. */
void clauses_split(const Ad *ad, GPtrArray *clauses);

/* If the expression, as written in `ad`, is just an attribute: its name, and whether it is the other ad's. */
const Name *clause_attribute(const Expr *expr, const Ad *ad, bool *of_other);

/* Appends the names of the other ad that the expression reads, through `ad`'s attributes too. Borrowed. */
void clause_other_names(const Expr *expr, const Ad *ad, GPtrArray *names);
/* Likewise those of `ad` that it names itself. */
void clause_own_names(const Expr *expr, const Ad *ad, GPtrArray *names);
/* Likewise those that `ad` lacks, and that it reads with MY or with no scope. */
void clause_absent_names(const Expr *expr, const Ad *ad, GPtrArray *names);
