/* The results as files to look at. */
#pragma once

#include "tools/simulate/outcome.h"
#include "tools/simulate/workload.h"

/* One HTML page that needs nothing else. */
GString *report_page(const Workload *workload, const GPtrArray *outcomes);
/* The page's first plot alone, as SVG. */
GString *report_plot(const GPtrArray *outcomes);
