/* The pages, in the order of the menu. */
#pragma once

#include "tools/web/page.h"

typedef struct {
    const char *path, *label;
    void (*write)(Page *page);
    bool runs_what_ifs; /* so it stays as it is when the pool is read again */
} Route;

enum {
    ROUTE_COUNT = 4
};
extern const Route routes[ROUTE_COUNT];

/* NULL if there is none. */
const Route *route_find(const char *path);

void pool_page(Page *page);
void shares_page(Page *page);
void why_page(Page *page);
void try_page(Page *page);
