/* The table of knobs, which the getters, the help, `haggle config check` and docs/knobs.md all read.
 *
 * Each file in config/knobs/ is one topic, and config/knobs/all.def lists the files:
 *
 *     TOPIC("Heading")
 *     KNOB("NAME", TYPE, "default", "One line of help.")
 *
 * TYPE is a KnobType without its prefix. The default is configuration text, so it may use $(OTHER); ""
 * is none. A name with one <placeholder>, such as "GROUP_QUOTA_<group>", stands for a family of knobs, and
 * has no default. */
#pragma once

#include "config/suggest.h"

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    KNOB_STRING,
    KNOB_LIST,
    KNOB_BOOLEAN,
    KNOB_NUMBER,
    KNOB_EXPR,
} KnobType;

typedef struct {
    const char *topic;
    const char *name;
    KnobType type;
    const char *default_value;
    const char *help;
} Knob;

/* The rows, in the order of the files. */
const Knob *knob_table(size_t *count);
/* The row of that name, else the family that spells out most of it, else NULL. */
const Knob *knob_find(const char *name);
/* Offers the name of each knob that is no family. */
void knob_suggest(Suggestion *suggestion);
const char *knob_type_name(KnobType type);

bool knob_is_family(const Knob *knob);
/* What a family's name spells out before and after its placeholder. A single knob's is all prefix. */
size_t knob_prefix_length(const Knob *knob);
const char *knob_suffix(const Knob *knob);
