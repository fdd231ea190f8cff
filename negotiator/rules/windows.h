/* Amounts that count for a while, such as recent starts, kept by key in the ledger's notes.
 * What was added at time t counts until just before t + length. */
#pragma once

#include "negotiator/pool/region.h"
#include "negotiator/rules/rule.h"

typedef struct {
    int64_t time;
    double amount;
} WindowEntry;

typedef struct {
    char *key;
    WindowEntry *entries; /* from earlier cycles, oldest first */
    size_t entry_count;
    double earlier; /* their sum */
    double added;   /* in this cycle; the rule's to change */
    const Ad *note; /* borrowed; NULL unless it says just what `entries` does */
} Window;

typedef struct {
    const char *rule, *title; /* borrowed. The title tells these notes from all others. */
    int64_t now, length;
    GHashTable *by_key;
    GPtrArray *all; /* of Window */
    Region region;  /* that holds them: thousands may be read in each cycle */
} Windows;

/* `notes` are the rule's, and may be NULL. */
Windows *windows_new(const RuleContext *context, const char *rule, const char *title, int64_t length,
                     const GPtrArray *notes);
bool is_window_note(const Ad *note);
/* Opens an empty one if need be. */
Window *windows_get(Windows *windows, const char *key);
/* 0 if there is none. */
double windows_total(const Windows *windows, const char *key);
void windows_save(const Windows *windows, GPtrArray *notes);

static inline double window_total(const Window *window)
{
    return window->earlier + window->added;
}

/* When the total next falls below the limit; 0 if it is below now, or time will not bring it there. */
int64_t window_reopens(const Windows *windows, const Window *window, double limit);
/* The first time at which any does, or `other` if that is sooner and not 0. */
int64_t windows_reopen(const Windows *windows, double limit, int64_t other);
