#include "tests/support/suite.h"

#include <stdlib.h>

int test_batches(int usual)
{
    const char *more = getenv("HAGGLE_TEST_BATCHES");
    return more != NULL ? (int)strtol(more, NULL, 10) : usual;
}

int main(void)
{
    /* Check's own four-second limit would make every test a timed one. */
    setenv("CK_DEFAULT_TIMEOUT", "600", 0);
    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
