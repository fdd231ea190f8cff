/* The reports' own paragraphs and tables as HTML, with each job, user and slot in them a link. */
#pragma once

#include "tools/web/page.h"

/* From now on what a report prints goes to the page. */
void report_markup_divert(Page *page);
/* One of their sentences. */
void report_markup_append(Page *page, const char *text);
