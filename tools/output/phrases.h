/* The wording and layout that the reports share. */
#pragma once

#include "negotiator/result/result.h"
#include "tools/output/json.h"
#include "tools/output/table.h"

enum {
    MAX_SCHEDD_NAME = 255
};

/* Use as `amount(x).text` within one statement. */
typedef struct {
    char text[MAX_SCHEDD_NAME + 64];
} Phrase;

Phrase phrase_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* To two decimals at most, unless that would make it look like nothing. */
Phrase amount(double number);
/* Such as "1 job" and "2 jobs". */
Phrase counted(uint64_t count, const char *noun);
/* Such as 12.0. */
void job_id_append(GString *out, const Job *job);
Phrase job_name(const Job *job);
Phrase job_ad_name(Evaluator *evaluator, const Ad *job);

/* A paragraph that wraps on a terminal. Users' text in it is made safe. */
void print_prose(Style style, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* After a blank line. */
void print_heading(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* "(N more NOUNs)" if `count` is above `shown`. */
void print_rest(size_t count, size_t shown, const char *noun);

/* The subject and the numbers, where it has them, as members of the open JSON object. */
void obstacle_print_figures(Json *json, const Obstacle *obstacle);
