/* A cycle's result on standard output. */
#pragma once

#include "negotiator/result.h"

void result_print_table(const CycleResult *result);
void result_print_tsv(const CycleResult *result);
void result_print_json(const CycleResult *result);

/* Such as 12.0. */
void job_id_append(GString *out, const Job *job);
