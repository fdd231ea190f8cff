/* What surrounds each page's own part. */
#pragma once

#include "tools/web/page-queue.h"

/* A whole document. Without a follower, as for a stranger, it has no menu and tells nothing of the pool. */
void layout_write(Page *page, const PageContent *content, const Follower *follower);
/* The part that says how old data of that date is, and whether the source is lost. The script asks for it. */
void layout_write_status(Page *page, const Follower *follower, int64_t dated);
