/* The evaluator. The input's lines are an expression, MY and TARGET. */
#include "tests/classad/properties.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static const Ad *parse_ad(const char *line)
{
    return line != NULL ? ad_parse(line, strlen(line), NULL, NULL) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    char *rest = text;
    const char *line = strsep(&rest, "\n");
    g_autoptr(ConstExpr) expr = expr_parse(line, strlen(line), SYNTAX_NEW, NULL, NULL);
    if (expr == NULL)
        return 0;
    g_autoptr(ConstAd) my = parse_ad(strsep(&rest, "\n"));
    g_autoptr(ConstAd) target = parse_ad(rest);
    fuzz_require(check_dependencies(expr, my, target));
    fuzz_require(check_composition(expr, my, target));
    return 0;
}
