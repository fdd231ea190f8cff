#include "tools/web/routes.h"

const Route routes[ROUTE_COUNT] = {
    {"/", "Pool", pool_page, false},
    {"/shares", "Shares", shares_page, false},
    {"/why", "Why", why_page, false},
    {"/try", "Try it", try_page, true},
};

const Route *route_find(const char *path)
{
    for (const Route *route = routes; route < routes + ROUTE_COUNT; route++)
        if (g_str_equal(path, route->path))
            return route;
    return NULL;
}
