/* Use against entitlement, and priority, over time: a small chart for each account, all on the same axes. */
#pragma once

#include "tools/web/page.h"

/* A section on the largest accounts, or on one user, for the `period` that the query asks for. */
void account_charts_write(Page *page, const char *user);
