/* Machines as tiles that show whose jobs fill them. In a large pool a tile is several machines, and leads to
 * a map of those. */
#pragma once

#include "tools/web/page.h"

/* As the query asks: `by` user or group, from the `first` machine to the `last`, and `only` one owner. */
void machine_map_write(Page *page);
/* One machine's tile and legend, by user. */
void machine_map_write_one(Page *page, const Machine *machine);
