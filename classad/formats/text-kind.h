/* What a text seems to be, for the message about a file that was given in place of another. */
#pragma once

#include <stddef.h>

typedef enum {
    TEXT_UNKNOWN,
    TEXT_ADS,
    TEXT_CONFIG,
    TEXT_DESCRIPTION,
    TEXT_ERROR_MESSAGE,
    TEXT_JOB_LOG,
    TEXT_TABLE,
    TEXT_WEB_PAGE,
} TextKind;

enum {
    TEXT_SAMPLE_BYTES = 16384
};

/* A guess from the first TEXT_SAMPLE_BYTES. It never decides how a text is read. */
TextKind text_kind_guess(const char *text, size_t length);
/* Words to follow "this looks like"; NULL for TEXT_UNKNOWN. */
const char *text_kind_name(TextKind kind);
