/* The group tree and the userprio report, with bars of use, demand and what is due. */
#pragma once

#include "tools/web/page.h"

/* Each writes a section. */
void account_table_of_groups(Page *page);
/* As the query asks: of one `group` and its subgroups, `from` a row on. */
void account_table_of_users(Page *page);
