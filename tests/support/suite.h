#pragma once

#include <check.h>

/* Each Check program defines this; suite-main.c runs it. */
Suite *test_suite(void);

/* How many batches of seeds a property test runs: HAGGLE_TEST_BATCHES if it is set. */
int test_batches(int usual);
