#pragma once

#include <check.h>

/* Each Check program defines this; suite-main.c runs it. */
Suite *test_suite(void);
