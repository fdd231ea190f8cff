/* Closures: the part of an ad that matching can read, kept once for all the ads that agree on it.
 * Vocabularies: what a set of closures can read of the other side. */
#pragma once

#include "negotiator/pool/layout-cache.h"

struct Word {
    TargetRef mention;
    uint32_t users;
};

typedef struct {
    GPtrArray *words; /* of Word; the unused ones stay until the vocabulary is settled */
    GHashTable *index;
    guint settled; /* the words from here on are new */
    bool may_have_lost;
    GPtrArray *unusual; /* the settled words that have a guard, or no name */
    unsigned standing;  /* the figures that they name */
} Vocabulary;

void vocabulary_init(Vocabulary *vocabulary);
void vocabulary_clear(Vocabulary *vocabulary);
Word *vocabulary_use(Vocabulary *vocabulary, TargetRef mention);
/* Drops the unused words. Returns whether any word came or went since the last call, and sets *first_new
 * (which may be NULL) to the place of the first that came. */
bool vocabulary_settle(Vocabulary *vocabulary, guint *first_new);
/* Calls back with each settled word that the ad may have, and may call back with others. */
void vocabulary_visit(const Vocabulary *vocabulary, const Ad *ad,
                      void (*visit)(const TargetRef *word, void *data), void *data);

typedef struct Closure Closure;
struct Closure {
    uint64_t hash; /* the same in every process, whatever the order of the lookups */
    Lookup *lookups;
    uint32_t lookup_count;
    bool any_literal;  /* all literals count as equal */
    uint64_t variant;  /* tells apart closures that agree in their lookups */
    const Ad *ad;      /* one that has these lookups */
    unsigned standing; /* the figures that it names */
    bool whole, reads_any_target;
    uint8_t suspicion; /* which match/risks.c keeps */
    ExprTraits traits;
    uint32_t users;
    Word **words;
    uint32_t word_count;
    void *data; /* the table's owner's; NULL at first */
};

typedef struct {
    GHashTable *closures;
    Vocabulary *vocabulary; /* takes the closures' mentions */
    bool any_literal;
    GArray *scratch;
} ClosureTable;

void closure_table_init(ClosureTable *table, Vocabulary *vocabulary, bool any_literal);
/* Every closure has been released. */
void closure_table_clear(ClosureTable *table);

/* With one more user. */
Closure *closure_acquire(ClosureTable *table, const Findings *findings, uint64_t variant);
/* Accepts NULL. */
void closure_release(ClosureTable *table, Closure *closure);
