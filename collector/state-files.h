/* The files that hold a pool's state: state.db, and SQLite's log and index beside it.
 *
 * SQLite writes through descriptors, and succeeds although the files have been deleted or replaced. So the
 * server compares what the names lead to with what it left there. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define DATABASE_FILE "state.db"

typedef struct StateFiles StateFiles;

/* Creates the database's file if need be, and locks it and the folder against other servers. */
StateFiles *state_files_open(const char *home, GError **error);
/* SQLite must have closed the files, since closing any descriptor of one drops the process's locks on it. */
void state_files_close(StateFiles *files);

const char *state_files_path(const StateFiles *files);
bool state_files_make_private(const StateFiles *files, GError **error);
/* Whether the database can grow by this much, as far as the disk and the limit on a file's size go. */
bool state_files_have_room(const StateFiles *files, size_t bytes, GError **error);

/* After a write of the server's own: notes the files as they are, unless they are no longer those it had. */
bool state_files_accept_write(StateFiles *files);
/* Whether nobody has deleted, replaced or written to them since. */
bool state_files_are_intact(const StateFiles *files);

/* Whether the folder that was opened still has its name. */
bool state_files_check_folder(const StateFiles *files, GError **error);
/* The path of an empty file in which to write the state afresh. Free with g_free(). */
char *state_files_begin_draft(StateFiles *files, GError **error);
/* Makes the draft the state. A database that someone else has put there or changed is kept under another
 * name. */
bool state_files_adopt_draft(StateFiles *files, GError **error);
