/* The nearest known name to a mistyped one. */
#pragma once

#include <stddef.h>

/* Start as `Suggestion suggestion = {.typed = text}`, then offer each known name. */
typedef struct {
    const char *typed;
    const char *nearest; /* borrowed from an offer; NULL while none is close. The first wins a tie */
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *name);

/* "; did you mean NAME?" to end a message with, or "" if nothing was close. The caller frees it. */
char *suggestion_hint(const Suggestion *suggestion);
