#include "tools/output/duration.h"

#include "tools/output/output.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    WEEK = 7 * DAY,
    YEAR = 365 * DAY,
    MOST_YEARS = 1000,
};

typedef struct {
    const char *name;
    int64_t seconds;
} Unit;

/* Those that are printed come first, smallest to largest. */
static const Unit units[] = {
    {"seconds", 1},  {"minutes", MINUTE}, {"hours", HOUR},  {"days", DAY}, {"weeks", WEEK},
    {"years", YEAR}, {"secs", 1},         {"mins", MINUTE}, {"hrs", HOUR},
};

/* Any start of a unit's name will do, so none at all means seconds. */
static const Unit *read_unit(const char **text)
{
    const char *start = *text + strspn(*text, " ");
    size_t length = 0;
    while (g_ascii_isalpha(start[length]))
        length++;
    *text = start + length + strspn(start + length, " ");
    if (length == 0 && **text != '\0')
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strncasecmp(start, units[i].name, length) == 0)
            return &units[i];
    return NULL;
}

bool duration_parse(const char *text, int64_t *seconds, GError **error)
{
    const char *rest = text + strspn(text, " ");
    double total = 0;
    do {
        const char *digits_end = rest + strspn(rest, "0123456789.");
        char *end;
        double amount = g_ascii_strtod(rest, &end);
        bool is_number = end > rest && end == digits_end;
        rest = end;
        const Unit *unit = is_number ? read_unit(&rest) : NULL;
        if (unit == NULL)
            return usage_error(error, "'%s' is not a length of time such as 90s, 10m, 12h or 30d", text);
        total += amount * (double)unit->seconds;
    } while (*rest != '\0');
    if (total / YEAR > MOST_YEARS)
        return usage_error(error, "'%s' is longer than %d years", text, MOST_YEARS);
    *seconds = llround(total);
    return true;
}

DurationText duration_format(int64_t seconds)
{
    uint64_t size = seconds < 0 ? -(uint64_t)seconds : (uint64_t)seconds;
    const Unit *unit = units;
    while (unit->seconds < DAY && size >= (uint64_t)unit[1].seconds)
        unit++;

    DurationText result;
    int length = snprintf(result.text, sizeof result.text, "%s%" PRIu64 "%c", seconds < 0 ? "-" : "",
                          size / unit->seconds, unit->name[0]);
    unsigned rest = unit > units ? size % unit->seconds / unit[-1].seconds : 0;
    if (rest > 0)
        snprintf(result.text + length, sizeof result.text - length, "%u%c", rest, unit[-1].name[0]);
    return result;
}

char *utc_text(int64_t time)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(time);
    return date != NULL ? g_date_time_format(date, "%F %R UTC") : g_strdup_printf("%" PRId64, time);
}
