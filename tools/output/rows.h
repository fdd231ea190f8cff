/* A list that a command prints as a table or as a JSON array of objects. The command says once, for each row,
 * what its fields are and what each is called in the two forms. */
#pragma once

#include "classad/value.h"
#include "tools/output/json.h"
#include "tools/output/table.h"

typedef struct {
    const char *key;    /* NULL to leave it out of the JSON */
    TableColumn column; /* with no heading, it is left out of the table */
    Value value;
    const char *text; /* the cell; may be NULL if the value is a string or an integer */
    Style style;
} RowField;

typedef struct {
    Json *json;   /* NULL to make a table */
    Table *table; /* NULL while there is no row */
} Rows;

/* With `json`, opens the array. */
Rows rows_begin(Json *json, const char *key);
/* Every row has the same columns. */
void rows_add(Rows *rows, const RowField *fields, size_t count);
/* Closes the array; or prints the table, as a section if `title` is not NULL. Gives whether it printed a
 * table, which it does not for no rows. */
bool rows_end(Rows *rows, const char *title);
