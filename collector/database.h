/* The store's durable tables in SQLite.
 *
 * Each table's rows are (key, base, ad). A row holds an ad's own attributes, as ad_encode() gives them, and
 * `base` refers to a row of `bases`. So what ads share in memory, such as a cluster's common attributes, is
 * stored once, and shared again when read. */
#pragma once

#include "collector/store.h"

typedef struct Database Database;

/* Takes over the reference to the ad. */
typedef void (*RowSink)(StoreTable table, const char *key, const Ad *ad, void *data);

/* Creates the file if need be, locks it against other servers, and reads every row. A format newer than this
 * program's is refused, and left untouched. */
Database *database_open(const char *home, RowSink sink, void *data, GError **error);
void database_close(Database *database);

/* Fails unless a row of `row` bytes, which brings a request's to `total`, is within the limits on what users
 * write. */
bool database_check_size(size_t row, size_t total, GError **error);
/* Whether rows of this many bytes in all are likely to fit. */
bool database_has_room(const Database *database, size_t bytes, GError **error);

/* Whether any of the changes has to be written. */
bool changes_are_durable(const StoreChange *changes, size_t count);
/* Writes all the changes to durable tables, or none. The files may have been lost meanwhile. */
bool database_write(Database *database, const StoreChange *changes, size_t count, Durability durability,
                    GError **error);

/* Whether the folder holds what has been written. Once false, it stays so until a rewrite succeeds. */
bool database_is_intact(Database *database);
/* Puts in place of the files a new database, which has what these changes make of an empty one. */
bool database_rewrite(Database *database, const StoreChange *changes, size_t count, GError **error);
