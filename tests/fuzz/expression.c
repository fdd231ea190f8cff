/* The expression parser in both syntaxes, and the printer. */
#include "tests/classad/properties.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (Syntax syntax = SYNTAX_NEW; syntax <= SYNTAX_OLD; syntax++) {
        size_t offset = 0;
        g_autoptr(GError) error = NULL;
        g_autoptr(ConstExpr) expr = expr_parse((const char *)data, size, syntax, &offset, &error);
        g_assert_true((expr == NULL) == (error != NULL) && offset <= size);
        if (expr != NULL)
            fuzz_require(check_printing(expr));
    }
    return 0;
}
