#include "negotiator/pool/measured.h"

#include <string.h>

/* What a startd measures or counts anew in each ad. */
static const char *const measured[] = {"activity",
                                       "adjustedloadavg",
                                       "clockday",
                                       "clockmin",
                                       "condorloadavg",
                                       "consoleidle",
                                       "cpubusytime",
                                       "cpuisbusy",
                                       "draining",
                                       "keyboardidle",
                                       "loadavg",
                                       "enteredcurrentactivity",
                                       "lastheardfrom",
                                       "mycurrenttime",
                                       "enteredcurrentstate",
                                       "numdynamicslots",
                                       "servertime",
                                       "state",
                                       "totalloadavg",
                                       "totalcondorloadavg",
                                       "virtualmemory",
                                       NULL};

/* STARTD_SLOT_ATTRS gives each slot those of the others, as slot2_State and slot1_7_Activity. */
bool slot_attribute_is_measured(const Name *name)
{
    const char *text = name->key->text;
    bool of_sibling = g_str_has_prefix(text, "slot") && g_ascii_isdigit(text[strlen("slot")]);
    return of_sibling || g_strv_contains(measured, text);
}
