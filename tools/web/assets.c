#include "tools/web/assets.h"

#include <glib.h>
#include <string.h>

static const unsigned char icon[] = {
#include "tools/web/icon.svg.bytes"
};
static const unsigned char script[] = {
#include "tools/web/script.js.bytes"
};
static const unsigned char style[] = {
#include "tools/web/style.css.bytes"
};

const Asset *asset_find(const char *path)
{
    static const Asset assets[] = {
        {"/icon.svg", "image/svg+xml", icon, sizeof icon},
        {"/script.js", "text/javascript; charset=utf-8", script, sizeof script},
        {"/style.css", "text/css; charset=utf-8", style, sizeof style},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++)
        if (strcmp(path, assets[i].path) == 0)
            return &assets[i];
    return NULL;
}
