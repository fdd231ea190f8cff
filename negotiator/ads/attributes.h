/* The table of the attributes that Haggle acts on, which the check of ads and docs/attributes.md both read.
 */
#pragma once

#include "classad/ad.h"

typedef enum {
    AD_SLOT = 1 << 0,
    AD_JOB = 1 << 1,
    AD_ACCOUNT = 1 << 2,
    AD_SCENARIO = 1 << 3, /* a MachineType or a JobStream */
    AD_OTHER = 1 << 4,    /* of a MyType that Haggle does not act on */
} AdKinds;

/* By its MyType; 0 if that is no string. */
AdKinds ad_stated_kind(const Ad *ad);
/* The kinds whose telling attributes it has, such as Cpus for a slot. */
AdKinds ad_apparent_kinds(const Ad *ad);

typedef enum {
    ATTRIBUTE_NUMBER,
    ATTRIBUTE_AMOUNT, /* not negative */
    ATTRIBUTE_BOOLEAN,
    ATTRIBUTE_STRING,
    ATTRIBUTE_LIST,
    ATTRIBUTE_IDS,
    ATTRIBUTE_LIMITS,
    ATTRIBUTE_TOPOLOGY,
    ATTRIBUTE_PLACEMENT,
    ATTRIBUTE_STATE,
    ATTRIBUTE_STATUS,
    ATTRIBUTE_SIGNAL,
} AttributeType;

typedef enum {
    READS_ITSELF, /* it is evaluated with no other ad */
    READS_OTHERS, /* it may name the attributes of another ad */
    READS_ANY,    /* likewise, and it is usual for no ad to have them */
} AttributeScope;

typedef struct {
    AdKinds kind;
    const char *name; /* one that ends in <resource> stands for each name with that prefix */
    AttributeType type;
    AttributeScope scope;
    const char *consequence; /* of a wrong type, to follow "so" */
} AttributeRow;

const AttributeRow *attribute_table(size_t *count);
/* Whether `undefined`, which is JSON's null, does what leaving the attribute out does. */
bool attribute_may_be_undefined(const AttributeRow *row);
/* With its article, such as "a string". */
const char *attribute_type_text(AttributeType type);
/* Whether a value is of the type and well formed. A topology is told from its expression instead. */
bool attribute_type_allows(AttributeType type, Value value);
/* Whether some string is a value of the type. */
bool attribute_type_is_text(AttributeType type);
