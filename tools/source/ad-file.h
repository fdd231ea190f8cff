/* Reads a file of ads that a user has named, and says what is amiss with it: that it is empty or of the wrong
 * kind, or that attributes have the wrong type. */
#pragma once

#include "classad/formats/reader.h"
#include "negotiator/ads/ad-checker.h"

typedef enum {
    JOBS_OF_ANY_STATUS,
    JOBS_IN_QUEUE,
    JOBS_IN_HISTORY,
} JobsWanted;

typedef struct {
    const char *path;
    const char *text;  /* the file's, if it has been loaded already; else NULL */
    AdKinds wanted;    /* it should hold each of these */
    AdKinds stand_ins; /* or else one of these */
    JobsWanted jobs;
    bool refuses_others; /* ads of other kinds alone are an error, not a warning */
    bool refuses_empty;
    /* If NULL, wrong types are warned of when the file ends. */
    AdChecker *checker;
} AdFile;

/* The sink gets every ad, whatever its kind. */
bool ad_file_read(const AdFile *file, AdSink sink, void *data, GError **error);

/* The one kind that the ad is taken for, where these kinds are wanted. */
AdKinds ad_kind_among(const Ad *ad, AdKinds wanted);

/* Prints the checker's warnings. */
void warn_of_wrong_types(const AdChecker *checker);
