/* Signatures and significant attributes.
 *
 * A signature (see classes.h) is the part of an ad that matching can read. A table keeps each once, and
 * counts its users. The significant attributes of one side are all that the other side's signatures can read
 * of it; each counts the signatures that name it. Finding a signature costs a hash of its lookups. */
#pragma once

#include "negotiator/pool/classes.h"
#include "negotiator/pool/layout-cache.h"

struct SignificantAttr {
    TargetRef target;
    uint32_t users;
};

typedef struct {
    GPtrArray *attrs; /* of SignificantAttr; the unused ones stay until the set is settled */
    GHashTable *index;
    guint settled;   /* the attributes from here on are new */
    guint first_new; /* those from here to `settled` were new at the last significant_settle() */
    bool may_have_lost;
    GHashTable *changed; /* holds the names, and NULL for any name, that came or went at that call */
    GPtrArray *unusual;  /* the settled attributes that have a guard, or no name */
    unsigned figures;    /* the figures that they name */
} SignificantAttrs;

void significant_init(SignificantAttrs *significant);
void significant_clear(SignificantAttrs *significant);
SignificantAttr *significant_use(SignificantAttrs *significant, TargetRef target);
/* Whether the settled set has the name, with or without a guard. */
bool significant_has(const SignificantAttrs *significant, const Name *name);
/* Drops the unused attributes. Returns whether any came or went since the last call. */
bool significant_settle(SignificantAttrs *significant);
/* Whether that change can matter to an ad with this layout. */
bool significant_change_touches(const SignificantAttrs *significant, const AdLayout *layout);
/* Whether significant_visit() passes over those that the ad lacks. */
bool significant_outnumber(const SignificantAttrs *significant, const Ad *ad);
/* Calls back with each settled attribute that the ad may have, and may call back with others. */
void significant_visit(const SignificantAttrs *significant, const Ad *ad,
                       void (*visit)(const TargetRef *attr, void *data), void *data);

enum {
    SIGNATURE_SIZE_STEP = 32,
    SIGNATURE_SIZES = 32,
};

/* The memory of a pool's signatures, but for large ones. Where every job differs they are most of what a
 * cycle allocates, so they are in a region, with a list of the unused ones of each size. All zeroes is an
 * empty one. */
typedef struct {
    Region region;
    void *unused[SIGNATURE_SIZES];
} SignatureMemory;

/* Each signature has a record, such as a JobClass, which lives as long as it does. A record starts with a
 * uint32_t that the table keeps: its place in `records`. */
typedef struct {
    GHashTable *signatures;
    GPtrArray *records;
    size_t record_size;
    SignatureMemory *memory;
    SignificantAttrs *significant; /* takes the signatures' targets */
    bool any_literal;
    GArray *scratch;
} SignatureTable;

SignatureTable signature_table(SignatureMemory *memory, SignificantAttrs *significant, bool any_literal,
                               size_t record_size);
/* Every signature has been released. */
void signature_table_clear(SignatureTable *table);

/* With one more user. If that is its first, its record is zeroed but for its place. */
Signature *signature_acquire(SignatureTable *table, const RefSet *set, uint64_t variant);
/* Accepts NULL. */
void signature_release(SignatureTable *table, Signature *signature);
