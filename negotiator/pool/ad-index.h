/* Finds a pool's slots, or its jobs, by an attribute. The first question about an attribute costs one pass
 * over the items; from then on the answer is kept up to date, so an attribute that no one asks about is free.
 *
 * An item is a struct whose first member is its `const Ad *`. */
#pragma once

#include "classad/eval.h"

/* The items that share a value, whatever its letter case, in no stated order. */
typedef struct {
    GPtrArray *members;
    uint64_t stamp; /* new to the index, and never 0, whenever a member comes or goes */
    char value[];
} AdGroup;

/* The text that an ad is filed under, or NULL for none. It may be kept in `scratch` or the evaluator. */
typedef const char *(*AdKeyFunc)(Evaluator *evaluator, const Ad *ad, const Name *name, GString *scratch);
/* The attribute's value: a string as it is, and anything else printed. NULL if undefined or an error. */
const char *ad_key(Evaluator *evaluator, const Ad *ad, const Name *name, GString *scratch);
/* The same for a value. */
const char *value_key(Value value, GString *scratch);

/* For hash tables whose keys are text in any letter case. */
guint text_hash_folded(const void *text);
gboolean text_equal_folded(const void *a, const void *b);

typedef struct AdIndex AdIndex;

/* The owner reports each change to `items`, which it keeps. */
AdIndex *ad_index_new(const GPtrArray *items, const UserMaps *maps);
void ad_index_free(AdIndex *index);
/* Stops keeping any answer up to date. */
void ad_index_forget(AdIndex *index);
void ad_index_add(AdIndex *index, void *item);
void ad_index_remove(AdIndex *index, void *item);

/* How many items have the attribute. */
uint32_t ad_index_count(AdIndex *index, const Name *name);
/* NULL if there is none. Valid until the next change. */
const AdGroup *ad_index_find(AdIndex *index, const Name *name, AdKeyFunc key, const char *value);
/* The group that shares this ad's value of the attribute. */
const AdGroup *ad_index_group_of(AdIndex *index, const Name *name, const Ad *ad);
