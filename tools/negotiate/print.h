/* A cycle's result on standard output. */
#pragma once

#include "negotiator/result/result.h"
#include "tools/output/json.h"

void result_print_table(const CycleResult *result);
void result_print_tsv(const CycleResult *result);
void result_print_json(const CycleResult *result);

/* The subject and the numbers, where it has them, as members of the open object. */
void obstacle_print_figures(Json *json, const Obstacle *obstacle);

/* What differs between two cycles on the same ads. */
void results_compare_table(const CycleResult *result, const CycleResult *other, const char *other_name);
void results_compare_tsv(const CycleResult *result, const CycleResult *other, const char *other_name);
void results_compare_json(const CycleResult *result, const CycleResult *other, const char *other_name);

/* Such as 12.0. */
void job_id_append(GString *out, const Job *job);
