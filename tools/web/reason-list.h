/* Reasons, the largest first, each with a bar and an example to follow. */
#pragma once

#include "tools/web/page.h"

void reason_list_of_idle_cores(Page *page);
void reason_list_of_waiting_jobs(Page *page);
