/* The results as files to look at. */
#pragma once

#include "simulator/outcome.h"
#include "simulator/workload.h"

/* One HTML page that needs nothing else. */
GString *report_page(const Workload *workload, const GPtrArray *outcomes);
/* The page's first plot alone, as SVG. */
GString *report_plot(const GPtrArray *outcomes);
