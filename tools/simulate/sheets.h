/* The results as tables of text, which the terminal and the report both show. */
#pragma once

#include "simulator/outcome.h"
#include "simulator/workload.h"
#include "tools/output/table.h"

typedef struct {
    const char *title;
    GArray *columns;  /* of TableColumn */
    GPtrArray *cells; /* of char *, row by row; users' text, unescaped */
} Sheet;

/* Of Sheet: the tables of one outcome, or of several side by side. None is empty. */
GPtrArray *sheets_new(const GPtrArray *outcomes);
/* Of char *: sentences on what was run, and on what was left out. */
GPtrArray *summary_lines(const Workload *workload, const GPtrArray *outcomes);

void results_print_table(const Workload *workload, const GPtrArray *outcomes);
void results_print_json(const Workload *workload, const GPtrArray *outcomes);
