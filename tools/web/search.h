/* The jobs, users and machines that a word names. */
#pragma once

#include "tools/web/page.h"

/* Goes on to the answer if there is one, and otherwise lists what has the word in its name. */
void search_write(Page *page, const char *typed);
