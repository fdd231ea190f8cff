/* PCRE2 patterns, cached in the evaluator and paid for out of its steps. */
#pragma once

#include "classad/builtin-calls.h"

typedef struct Regex Regex;

/* The options are letters, of which i, m, s and x count. NULL if the pattern is malformed. The
 * result is valid until the next call, and so not across an evaluation. */
Regex *regex_compile(Evaluator *evaluator, const char *pattern, const char *options);

/* True, false or error. */
Value regex_test(Evaluator *evaluator, Regex *regex, const char *subject, size_t length);

typedef struct {
    int groups;            /* 0 for no match, negative for a failure, else one past the last that matched */
    const size_t *offsets; /* the start and end of each group; SIZE_MAX for one that took no part */
} RegexMatch;

/* With `must_advance`, an empty match at `start` does not count. */
RegexMatch regex_search(Evaluator *evaluator, Regex *regex, const char *subject, size_t length, size_t start,
                        bool must_advance);

/* Appends the replacement with \0 to \9 filled in. False if it names a group that the match lacks. */
bool regex_expand(Evaluator *evaluator, GString *out, const char *replacement, const char *subject,
                  RegexMatch match);
