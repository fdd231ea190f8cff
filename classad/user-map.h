/* The named maps that userMap() reads. They belong to the process, and any thread may use them. */
#pragma once

#include "classad/eval.h"

/* Each line of the text is `* USER RESULT`, where USER is a word, a "quoted word" or a /pattern/ and
 * RESULT may use \1. The first line that fits wins. An error's message starts with the line's number.
 * Replaces any map of that name. */
bool user_map_define(const char *name, const char *text, GError **error);
void user_maps_clear(void);
