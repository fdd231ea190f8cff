/* Writes ads as HTCondor's tools do. */
#pragma once

#include "classad/ad.h"

typedef enum {
    AD_FORMAT_LONG,
    AD_FORMAT_BRACKETED,
    AD_FORMAT_JSON,
    AD_FORMAT_JSON_LINES,
    AD_FORMAT_XML,
} AdFormat;

typedef struct AdWriter AdWriter;

/* Appends to `out`, which the caller may drain between calls. */
AdWriter *ad_writer_new(AdFormat format, GString *out);
void ad_writer_add(AdWriter *writer, const Ad *ad);
/* Closes the document and frees the writer. */
void ad_writer_end(AdWriter *writer);
