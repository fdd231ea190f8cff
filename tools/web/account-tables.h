/* The group tree and the userprio report, with bars of use, demand and what is due. */
#pragma once

#include "tools/web/page.h"

/* Each writes a section. */
void account_table_of_groups(Page *page);
/* Of one group and its subgroups, of no group if that is the root, or of all if it is NULL. */
void account_table_of_users(Page *page, const Group *within);
