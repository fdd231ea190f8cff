/* The configuration language: reading a text, and expanding every knob that it sets. */
#include "config/config.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    /* A generated include could name any file of this machine. */
    if (strcasestr(text, "include") != NULL)
        return -1;
    g_autoptr(Config) config = config_new();
    g_autoptr(GError) error = NULL;
    bool read = config_read_text(config, "input", text, &error);
    g_assert_true(read == (error == NULL));
    g_auto(GStrv) names = config_names(config);
    for (char **name = names; *name != NULL; name++) {
        g_autofree char *value = NULL;
        g_autoptr(ConstExpr) expr = NULL;
        if (!config_get_string(config, *name, &value, NULL))
            continue;
        config_get_expr(config, *name, &expr, NULL);
        config_get_number(config, *name, &(double){0}, NULL);
        config_get_boolean(config, *name, &(bool){false}, NULL);
    }
    return 0;
}
