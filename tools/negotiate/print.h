/* A cycle's result on standard output. */
#pragma once

#include "tools/output/phrases.h"

void result_print_table(const CycleResult *result);
void result_print_tsv(const CycleResult *result);
/* As members of the open object. */
void result_print_json(const CycleResult *result, Json *json);

/* What differs between two cycles on the same ads. */
void results_compare_table(const CycleResult *result, const CycleResult *other, const char *other_name);
void results_compare_tsv(const CycleResult *result, const CycleResult *other, const char *other_name);
void results_compare_json(const CycleResult *result, const CycleResult *other, const char *other_name);
