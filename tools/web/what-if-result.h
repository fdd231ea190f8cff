/* The next cycle under a what-if's lines, against the one under the configuration. */
#pragma once

#include "tools/web/what-if-form.h"

/* It changes the reading's configuration, which only this page's process sees. */
void what_if_result_write(Page *page, const WhatIfForm *form);
