/* Absolute and relative times, and their text. */
#pragma once

#include "classad/value.h"

#include <time.h>

enum {
    SECONDS_PER_MINUTE = 60,
    SECONDS_PER_HOUR = 3600,
    SECONDS_PER_DAY = 86400,
};

/* These give error for a time out of range: years outside 1 to 9999, or a span longer than that. */
Value value_absolute_time(double seconds, double offset);
Value value_local_time(double seconds);
Value value_relative_time(double seconds);

/* These give error for text that is no time. */
Value absolute_time_parse(const char *text);
Value relative_time_parse(const char *text);

void absolute_time_print(GString *out, Value time);
void relative_time_print(GString *out, double seconds);

/* The date and time of day at the time's own offset. */
struct tm absolute_time_fields(Value time);

/* A length of time without its sign. */
typedef struct {
    int days;
    int hours;
    int minutes;
    int seconds;
    double fraction;
} Span;
Span span_of(double seconds);
