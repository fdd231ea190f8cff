/* Reads ads in any of HTCondor's formats, told apart by their content, as a stream. */
#pragma once

#include "classad/ad.h"

/* Takes over the reference to the ad, which began on `line`. Returning false stops the read, and the
 * reader puts the file and line in front of the error. */
typedef bool (*AdSink)(const Ad *ad, size_t line, void *data, GError **error);

/* "-" is standard input. Ads reach the sink in file order, on the calling thread. */
bool ads_read_file(const char *path, AdSink sink, void *data, GError **error);
/* `source` names the text in errors. */
bool ads_read_text(const char *source, const char *text, size_t length, AdSink sink, void *data,
                   GError **error);

/* A sink whose data is an ad_array_new(). */
bool ads_collect(const Ad *ad, size_t line, void *array, GError **error);
