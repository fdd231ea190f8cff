/* The parts of haggle userprio. */
#pragma once

#include "tools/listing/ad-output.h"
#include "tools/source/inquiry.h"

/* Accounting ads as condor_userprio has them, in a new ad_array_new(). With slots and jobs from files, the
 * quotas are those of a cycle on them. In a roll-up each group's use includes its descendants'. */
GPtrArray *userprio_accounts(Inquiry *inquiry, bool rolled_up);
/* The one ad of `condor_userprio -long -legacy`, with Name1, Name2 and so on. */
const Ad *userprio_numbered_ad(const GPtrArray *accounts, int64_t now);
/* "; did you mean NAME?" or "". The caller frees it. */
char *userprio_hint(const Inquiry *inquiry, const char *name);

/* -setfactor and its relatives, for command_parse(). */
extern const GOptionEntry userprio_edit_options[];
bool userprio_edit_is_asked(void);
/* The operands hold the value, if the edit takes one. */
bool userprio_edit(char **operands, int count, GError **error);

bool userprio_shares(AdOutput *output, GError **error);
bool userprio_since(const char *duration, AdOutput *output, GError **error);
bool userprio_resources(const char *submitter, AdOutput *output, GError **error);
