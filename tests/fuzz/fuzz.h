/* What a libFuzzer target defines, and how it fails. */
#pragma once

#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void fuzz_require(const char *broken_promise)
{
    if (broken_promise != NULL)
        g_error("it does not hold that %s", broken_promise);
}
