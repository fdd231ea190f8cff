#include "classad/times.h"

#include <math.h>
#include <string.h>

static const double FIRST_SECOND = -62135596800.0; /* of the year 1 */
static const double LAST_SECOND = 253402300799.0;  /* of the year 9999 */

static bool in_calendar(double seconds)
{
    return seconds >= FIRST_SECOND && seconds <= LAST_SECOND;
}

Value value_absolute_time(double seconds, double offset)
{
    if (!in_calendar(seconds) || !in_calendar(seconds + offset) || fabs(offset) > INT32_MAX)
        return VALUE_OF_ERROR;
    return (Value){.type = VALUE_ABSOLUTE_TIME, .integer = (int64_t)seconds, .offset = (int32_t)offset};
}

Value value_local_time(double seconds)
{
    if (!in_calendar(seconds))
        return VALUE_OF_ERROR;
    struct tm local;
    localtime_r(&(time_t){(time_t)seconds}, &local);
    return value_absolute_time(seconds, (double)local.tm_gmtoff);
}

Value value_relative_time(double seconds)
{
    if (fabs(seconds) <= LAST_SECOND - FIRST_SECOND)
        return (Value){.type = VALUE_RELATIVE_TIME, .real = seconds};
    return VALUE_OF_ERROR;
}

/* Whether the text matches the shape, in which 9 stands for any digit and + for either sign. */
static bool has_shape(const char *text, const char *shape)
{
    for (; *shape != '\0'; text++, shape++) {
        if (*shape == '9' ? !g_ascii_isdigit(*text) : *text != *shape && !(*shape == '+' && *text == '-'))
            return false;
    }
    return true;
}

static int two_digits(const char *text)
{
    return g_ascii_digit_value(text[0]) * 10 + g_ascii_digit_value(text[1]);
}

/* Cuts a zone off the end of the text: Z, +hhmm or +hh:mm. */
static bool cut_zone(char *text, int *offset)
{
    size_t length = strlen(text);
    if (length > 0 && g_ascii_tolower(text[length - 1]) == 'z') {
        text[length - 1] = '\0';
        return true;
    }
    const char *shape = length > 3 && text[length - 3] == ':' ? "+99:99" : "+9999";
    if (length <= strlen(shape) || !has_shape(text + length - strlen(shape), shape))
        return false;
    char *zone = text + length - strlen(shape);
    *offset = two_digits(zone + 1) * SECONDS_PER_HOUR + two_digits(text + length - 2) * SECONDS_PER_MINUTE;
    if (*zone == '-')
        *offset = -*offset;
    *zone = '\0';
    return true;
}

static const char *next_digit(const char *text)
{
    return text + strcspn(text, "0123456789");
}

/* Four digits of year, then pairs of digits down to the seconds, with anything between them. */
Value absolute_time_parse(const char *text)
{
    g_autofree char *copy = g_strchomp(g_strdup(text));
    int offset = 0;
    bool has_zone = cut_zone(copy, &offset);
    const char *cursor = next_digit(copy);
    if (!has_shape(cursor, "9999"))
        return VALUE_OF_ERROR;
    struct tm fields = {.tm_year = two_digits(cursor) * 100 + two_digits(cursor + 2) - 1900,
                        .tm_mon = 1,
                        .tm_mday = 1,
                        .tm_isdst = -1};
    int *pairs[] = {&fields.tm_mon, &fields.tm_mday, &fields.tm_hour, &fields.tm_min, &fields.tm_sec};
    cursor = next_digit(cursor + 4);
    for (size_t i = 0; i < G_N_ELEMENTS(pairs) && has_shape(cursor, "99"); i++) {
        *pairs[i] = two_digits(cursor);
        cursor = next_digit(cursor + 2);
    }
    if (*cursor != '\0')
        return VALUE_OF_ERROR;
    fields.tm_mon--;
    if (has_zone)
        return value_absolute_time((double)(timegm(&fields) - offset), offset);
    return value_local_time((double)mktime(&fields));
}

/* A number of hours or minutes is followed by a colon. Which it is depends on what comes later. */
static int unit_of_colon(const char *rest)
{
    return strpbrk(rest, ":mM") != NULL ? SECONDS_PER_HOUR : SECONDS_PER_MINUTE;
}

static int unit_at(const char *mark)
{
    switch (g_ascii_tolower(*mark)) {
    case 'd':
    case '+':
        return SECONDS_PER_DAY;
    case 'h':
        return SECONDS_PER_HOUR;
    case 'm':
        return SECONDS_PER_MINUTE;
    case ':':
        return unit_of_colon(mark + 1);
    case 's':
    case '\0':
        return 1;
    default:
        return 0;
    }
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* "-1+02:03:04.5" or "1d 2h 3m 4s", of which any part may be missing. */
Value relative_time_parse(const char *text)
{
    text = skip_spaces(text);
    bool negative = *text == '-';
    double total = 0;
    int last_unit = G_MAXINT;
    for (text = skip_spaces(text + negative); *text != '\0'; text = skip_spaces(text + (*text != '\0'))) {
        g_autofree char *digits = g_strndup(text, strspn(text, "0123456789."));
        char *end = NULL;
        double number = g_ascii_strtod(digits, &end);
        text = skip_spaces(text + (end - digits));
        int unit = unit_at(text);
        if (unit == 0 || unit >= last_unit)
            return VALUE_OF_ERROR;
        total += number * unit;
        last_unit = unit;
    }
    return value_relative_time(negative ? -total : total);
}

struct tm absolute_time_fields(Value time)
{
    struct tm fields;
    gmtime_r(&(time_t){time.integer + time.offset}, &fields);
    return fields;
}

void absolute_time_print(GString *out, Value time)
{
    struct tm fields = absolute_time_fields(time);
    int minutes = ABS(time.offset) / SECONDS_PER_MINUTE;
    g_string_append_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d%c%02d:%02d", fields.tm_year + 1900,
                           fields.tm_mon + 1, fields.tm_mday, fields.tm_hour, fields.tm_min, fields.tm_sec,
                           time.offset > 0 ? '+' : '-', minutes / 60, minutes % 60);
}

Span span_of(double seconds)
{
    int64_t whole = (int64_t)fabs(seconds);
    return (Span){
        .days = (int)(whole / SECONDS_PER_DAY),
        .hours = (int)(whole % SECONDS_PER_DAY / SECONDS_PER_HOUR),
        .minutes = (int)(whole % SECONDS_PER_HOUR / SECONDS_PER_MINUTE),
        .seconds = (int)(whole % SECONDS_PER_MINUTE),
        .fraction = fabs(seconds) - (double)whole,
    };
}

void relative_time_print(GString *out, double seconds)
{
    Span span = span_of(seconds);
    if (seconds < 0)
        g_string_append_c(out, '-');
    if (span.days > 0)
        g_string_append_printf(out, "%d+", span.days);
    if (span.days > 0 || span.hours > 0)
        g_string_append_printf(out, "%02d:", span.hours);
    if (span.days > 0 || span.hours > 0 || span.minutes > 0)
        g_string_append_printf(out, "%02d:", span.minutes);
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(out, g_ascii_formatd(digits, sizeof digits, "%02g", span.seconds + span.fraction));
}
