#include "negotiator/rules/windows.h"

#include <math.h>
#include <string.h>

Window *windows_get(Windows *windows, const char *key)
{
    Window *window = g_hash_table_lookup(windows->by_key, key);
    if (window != NULL)
        return window;
    size_t size = strlen(key) + 1;
    window = region_allocate(&windows->region, sizeof *window);
    *window = (Window){.key = memcpy(region_allocate(&windows->region, size), key, size)};
    g_hash_table_insert(windows->by_key, window->key, window);
    g_ptr_array_add(windows->all, window);
    return window;
}

double windows_total(const Windows *windows, const char *key)
{
    const Window *window = g_hash_table_lookup(windows->by_key, key);
    return window != NULL ? window_total(window) : 0;
}

static double number_at(const Expr *list, size_t index)
{
    double number = 0;
    if (expr_kind(expr_child(list, index)) == EXPR_LITERAL)
        value_to_number(expr_literal(expr_child(list, index)), &number);
    return number;
}

/* Entries = { time, amount, time, amount, ... } */
static void read_note(Windows *windows, const Ad *note, Evaluator *evaluator)
{
    const Expr *list = ad_lookup(note, NAME("Entries"));
    if (list == NULL || expr_kind(list) != EXPR_LIST)
        return;
    Window *window = windows_get(windows, ad_string(evaluator, note, NAME("Key"), ""));
    window->note = note;
    WindowEntry *entries = region_allocate(
        &windows->region, (window->entry_count + expr_child_count(list) / 2) * sizeof *entries);
    /* Another note may have had the same key. */
    for (size_t i = 0; i < window->entry_count; i++)
        entries[i] = window->entries[i];
    window->entries = entries;
    for (size_t i = 0; i + 1 < expr_child_count(list); i += 2) {
        double time = number_at(list, i);
        /* A clock that was set back must not keep a window shut for longer than its length. */
        WindowEntry entry = {(int64_t)fmax(0, fmin(time, (double)windows->now)), number_at(list, i + 1)};
        bool counts = entry.time + windows->length > windows->now;
        if (!counts || time > (double)windows->now)
            window->note = NULL;
        if (counts) {
            entries[window->entry_count++] = entry;
            window->earlier += entry.amount;
        }
    }
}

bool is_window_note(const Ad *note)
{
    return ad_lookup(note, NAME("Window")) != NULL;
}

Windows *windows_new(const RuleContext *context, const char *rule, const char *title, int64_t length,
                     const GPtrArray *notes)
{
    Windows *windows = context_new0(context, Windows, 1);
    *windows = (Windows){.rule = rule, .title = title, .now = context->now, .length = length};
    windows->by_key = context_table(context, g_str_hash, g_str_equal, NULL, NULL);
    windows->all = context_list(context, NULL);
    context_own(context, &windows->region, (GDestroyNotify)region_clear);
    for (guint i = 0; notes != NULL && i < notes->len; i++)
        if (g_ascii_strcasecmp(ad_string(context->evaluator, notes->pdata[i], NAME("Window"), ""), title) ==
            0)
            read_note(windows, notes->pdata[i], context->evaluator);
    return windows;
}

static void append_entry(GPtrArray *items, int64_t time, double amount)
{
    g_ptr_array_add(items, (void *)expr_from_integer(time));
    g_ptr_array_add(items, (void *)expr_from_value(quantity_value(amount)));
}

static const Ad *write_note(const Windows *windows, const Window *window)
{
    g_autoptr(GPtrArray) items = g_ptr_array_sized_new(2 * window->entry_count + 2);
    double latest = window->added;
    for (size_t i = 0; i < window->entry_count; i++) {
        const WindowEntry *entry = &window->entries[i];
        if (entry->time == windows->now)
            latest += entry->amount;
        else
            append_entry(items, entry->time, entry->amount);
    }
    if (latest > 0)
        append_entry(items, windows->now, latest);

    g_autofree char *name = g_strconcat(windows->title, "/", window->key, NULL);
    AdBuilder *note = ledger_note_new(windows->rule, name);
    ad_builder_set_string(note, NAME("Window"), windows->title);
    ad_builder_set_string(note, NAME("Key"), window->key);
    ad_builder_take(note, NAME("Entries"), expr_new_list((const Expr *const *)items->pdata, items->len));
    return ad_builder_end(note);
}

void windows_save(const Windows *windows, GPtrArray *notes)
{
    for (guint i = 0; windows->length > 0 && i < windows->all->len; i++) {
        const Window *window = windows->all->pdata[i];
        if (window->note != NULL && window->added == 0)
            g_ptr_array_add(notes, (void *)ad_ref(window->note));
        else if (window_total(window) > 0)
            g_ptr_array_add(notes, (void *)write_note(windows, window));
    }
}

int64_t window_reopens(const Windows *windows, const Window *window, double limit)
{
    double total = window_total(window);
    if (total < limit || limit <= 0 || windows->length == 0)
        return 0;
    for (size_t i = 0; i < window->entry_count; i++) {
        const WindowEntry *entry = &window->entries[i];
        total -= entry->amount;
        if (total < limit)
            return entry->time + windows->length;
    }
    return windows->now + windows->length;
}

int64_t windows_reopen(const Windows *windows, double limit, int64_t other)
{
    int64_t first = other;
    for (guint i = 0; i < windows->all->len; i++) {
        int64_t time = window_reopens(windows, windows->all->pdata[i], limit);
        if (time != 0 && (first == 0 || time < first))
            first = time;
    }
    return first;
}
