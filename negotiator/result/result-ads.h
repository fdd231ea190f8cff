/* The figures of a group and of a submitter, listed once, with the name that each has in each output. */
#pragma once

#include "negotiator/result/result.h"

/* An output leaves out the fields that have no name in it. */
typedef struct {
    Value value;            /* undefined if there is none; a string is borrowed from the record */
    const Name *attribute;  /* in the ad of MyType Group or Submitter */
    const char *key;        /* in the JSON of `haggle negotiate` */
    const char *heading;    /* in its table */
    const Name *accounting; /* in HTCondor's Accounting ad */
} RecordField;

#define MAX_RECORD_FIELDS 22

/* In the order of the JSON and the table. The places that are left over have no names. */
typedef struct {
    RecordField items[MAX_RECORD_FIELDS];
} RecordFields;

RecordFields group_fields(const GroupRecord *record);
RecordFields submitter_fields(const SubmitterRecord *record);

/* Of MyType Group, and Submitter. */
const Ad *group_record_ad(const GroupRecord *record);
const Ad *submitter_record_ad(const SubmitterRecord *record);
