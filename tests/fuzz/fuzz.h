/* What a libFuzzer target defines, and how it fails. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void fuzz_require(const char *broken_promise)
{
    if (broken_promise == NULL)
        return;
    g_printerr("it does not hold that %s\n", broken_promise);
    /* g_error() would trap, and libFuzzer then keeps no input. */
    abort();
}
