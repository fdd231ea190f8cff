/* Writes Accountantnew.log, the file in which HTCondor's negotiator keeps its accounts. */
#pragma once

#include "negotiator/accountant/ledger.h"

/* Leaves out accounts whose names HTCondor cannot keep, and names them in a warning if `warns`. */
GString *accountant_log_new(const Ledger *ledger, bool warns);

/* Appends a text that HTCondor's negotiator passes over, and drops when it compacts the file. */
void accountant_log_enclose(GString *log, const GString *text);
/* That text; or NULL if there is none, or if anything has changed the log since. A NUL follows the log. */
GBytes *accountant_log_enclosure(const char *log, size_t length);
