/* Table cells as HTCondor's tools fill them. */
#pragma once

#include "classad/eval.h"
#include "tools/output/table.h"

/* -wide, for command_parse(). */
extern const GOptionEntry listing_options[];
/* Prints the table, as wide as -wide asks. */
void listing_print_table(const Table *table);

/* "1+02:03:04" */
void table_add_elapsed(Table *table, int64_t seconds);
/* The month, day and time of day, such as " 1/31 08:05"; empty unless the time is above 0. */
void table_add_date(Table *table, int64_t time);
/* The same two as text, valid until the next call. */
const char *elapsed_text(int64_t seconds);
const char *date_text(int64_t time);
/* With that many decimals, or `absent` if the number is NaN. */
void table_add_decimal(Table *table, double number, int decimals, const char *absent);

/* The digits of the largest ClusterId among the jobs, and at least four. */
int job_id_width(Evaluator *evaluator, const GPtrArray *jobs);
void table_add_job_id(Table *table, Evaluator *evaluator, const Ad *job, int width);
/* One letter, such as "R". */
const char *job_status_letter(Evaluator *evaluator, const Ad *job);
/* The JobDescription, or else the program's name and arguments. */
void table_add_job_command(Table *table, Evaluator *evaluator, const Ad *job);
